// A Loop in the simulated world. The turns of all threads interleave as the seed has it.
#pragma once

#include <deque>

#include "tests/simulation/world.h"

namespace ketamux::simulation {

class Thread final : public net::Loop {
 public:
  using Dialer = std::function<net::Dialed(Thread& from, const net::Endpoint& to)>;

  explicit Thread(World& world, Dialer dialer = nullptr) : world_(world), dialer_(std::move(dialer)) {}
  ~Thread() override { drop_timers(); }

  Time now() override { return world_.now(); }
  Duration boot_time() override { return now().time_since_epoch(); }
  Duration calendar_offset() override { return kCalendarOffset; }
  std::unique_ptr<net::Timer> make_timer(Task callback) override;
  net::Dialed dial(const net::Endpoint& endpoint) override;
  void post(Task task) override;

  // Each runs `task` in a turn of this thread, later if the thread is paused then.
  void run_at(Time time, Task task) { world_.at(time, std::move(task), this); }
  void take_turn(const Task& task);

  // It takes no more turns.
  void end() { has_ended_ = true; }
  void pause(Duration span) { paused_until_ = world_.disturb_until(std::max(paused_until_, now() + span)); }
  [[nodiscard]] Time paused_until() const { return paused_until_; }
  // No posted task waits, nor any turn that a pause has put off.
  [[nodiscard]] bool is_caught_up() { return posted_.empty() && now() > paused_until_ + 1ms; }
  // Puts the thread's heap down to the workers, and calls `check` in each turn before the output is flushed.
  void watch_memory(Task check) { check_memory_ = std::move(check); }
  World& world() { return world_; }

 private:
  class Timer;
  // Outlives its timer, so that a firing which was called off still has something to look at.
  struct Alarm {
    Task callback;
    uint64_t setting = 0;
  };

  World& world_;
  Dialer dialer_;
  Task check_memory_;
  Time paused_until_;
  bool has_ended_ = false;
  std::vector<Task> posted_;
  std::deque<Alarm> alarms_;
  std::vector<Alarm*> free_alarms_;
};

}  // namespace ketamux::simulation
