// The real Offloader: a thread of its own.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "proxy/base/alive.h"
#include "proxy/base/offloader.h"
#include "proxy/net/loop.h"

namespace ketamux::net {

class BackgroundThread final : public base::Offloader {
 public:
  explicit BackgroundThread(Loop& loop) : loop_(loop), thread_([this](const std::stop_token& stop) { serve(stop); }) {}

  void run(std::function<void()> work, std::function<void()> then) override {
    const std::lock_guard lock(mutex_);
    jobs_.push_back({std::move(work), alive_.guard(std::move(then))});
    has_jobs_.notify_one();
  }

 private:
  struct Job {
    std::function<void()> work;
    std::function<void()> then;
  };

  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (has_jobs_.wait(lock, stop, [this] { return !jobs_.empty(); }) && !stop.stop_requested()) {
      Job job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      std::exchange(job.work, nullptr)();
      loop_.post(std::move(job.then));
      lock.lock();
    }
  }

  Loop& loop_;
  base::Alive alive_;
  std::mutex mutex_;
  std::condition_variable_any has_jobs_;
  std::deque<Job> jobs_;
  std::jthread thread_;  // the last member, so that it is joined first
};

}  // namespace ketamux::net
