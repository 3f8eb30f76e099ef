#include "tests/simulation/thread.h"

namespace ketamux::simulation {
namespace {

class SimulatedTimer final : public net::Timer {
 public:
  SimulatedTimer(Thread& thread, Task callback) : thread_(thread), callback_(std::move(callback)) {}

  void start(Duration delay) override {
    armed_ = std::make_shared<Task>(callback_);
    thread_.run_at(thread_.now() + delay, [weak = std::weak_ptr(armed_)] {
      if (const auto callback = weak.lock()) (*callback)();
    });
  }
  void stop() override { armed_.reset(); }

 private:
  Thread& thread_;
  Task callback_;
  std::shared_ptr<Task> armed_;
};

}  // namespace

std::unique_ptr<net::Timer> Thread::make_timer(Task callback) {
  return std::make_unique<SimulatedTimer>(*this, std::move(callback));
}

void Thread::post(Task task) {
  posted_.push_back(std::move(task));
  if (posted_.size() > 1) return;
  run_at(now() + world_.up_to(world_.one_in(10) ? 20ms : 300us), [this] {
    for (const Task& each : std::exchange(posted_, {})) each();
  });
}

void Thread::run_at(Time time, Task task) {
  world_.at(time, [this, task = std::move(task)]() mutable {
    if (now() < paused_until_) return run_at(paused_until_ + world_.up_to(1ms), std::move(task));
    task();
    end_turn();
  });
}

}  // namespace ketamux::simulation
