#include "proxy/net/background_thread.h"

namespace ketamux::net {

BackgroundThread::BackgroundThread(Loop& loop)
    : loop_(loop), thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void BackgroundThread::run(std::function<void()> work, std::function<void()> then) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back({std::move(work), alive_.guard(std::move(then))});
  has_jobs_.notify_one();
}

void BackgroundThread::serve(const std::stop_token& stop) {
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

}  // namespace ketamux::net
