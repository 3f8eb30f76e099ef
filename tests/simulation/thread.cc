#include "tests/simulation/thread.h"

#include "tests/simulation/heap.h"

namespace ketamux::simulation {

class Thread::Timer final : public net::Timer {
 public:
  Timer(Thread& thread, Alarm& alarm) : thread_(thread), alarm_(alarm) {}
  ~Timer() override {
    stop();
    alarm_.callback = nullptr;
    thread_.free_alarms_.push_back(&alarm_);
  }

  void start(Duration delay) override {
    thread_.run_at(thread_.now() + delay, [&alarm = alarm_, setting = ++alarm_.setting] {
      if (alarm.setting != setting) return;
      const Task callback = alarm.callback;  // it may destroy the timer
      callback();
    });
  }
  void stop() override { ++alarm_.setting; }

 private:
  Thread& thread_;
  Alarm& alarm_;
};

std::unique_ptr<net::Timer> Thread::make_timer(Task callback) {
  if (free_alarms_.empty()) free_alarms_.push_back(&alarms_.emplace_back());
  Alarm& alarm = *free_alarms_.back();
  free_alarms_.pop_back();
  alarm.callback = std::move(callback);
  return std::make_unique<Timer>(*this, alarm);
}

net::Dialed Thread::dial(const net::Endpoint& endpoint) {
  const HeapCharge charge(false);
  return dialer_(*this, endpoint);
}

void Thread::post(Task task) {
  posted_.push_back(std::move(task));
  if (posted_.size() > 1) return;
  run_at(now() + world_.up_to(world_.one_in(10) ? 20ms : 300us), [this] {
    for (const Task& each : std::exchange(posted_, {})) each();
  });
}

void Thread::take_turn(const Task& task) {
  if (has_ended_) return;
  if (now() < paused_until_) return run_at(paused_until_ + world_.up_to(1ms), task);
  const HeapCharge charge(check_memory_ != nullptr);
  task();
  if (check_memory_) check_memory_();
  end_turn();
}

}  // namespace ketamux::simulation
