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
  explicit BackgroundThread(Loop& loop);

  void run(std::function<void()> work, std::function<void()> then) override;

 private:
  struct Job {
    std::function<void()> work;
    std::function<void()> then;
  };

  void serve(const std::stop_token& stop);

  Loop& loop_;
  base::Alive alive_;
  std::mutex mutex_;
  std::condition_variable_any has_jobs_;
  std::deque<Job> jobs_;
  std::jthread thread_;  // the last member, so that it is joined first
};

}  // namespace ketamux::net
