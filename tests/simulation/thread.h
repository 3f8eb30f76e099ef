// A Loop in the simulated world. The turns of all threads interleave as the seed has it.
#pragma once

#include "tests/simulation/world.h"

namespace ketamux::simulation {

class Thread final : public net::Loop {
 public:
  using Dialer = std::function<net::Dialed(Thread& from, const net::Endpoint& to)>;

  explicit Thread(World& world, Dialer dialer = nullptr) : world_(world), dialer_(std::move(dialer)) {}
  ~Thread() override { drop_timers(); }

  Time now() override { return world_.now(); }
  std::unique_ptr<net::Timer> make_timer(Task callback) override;
  net::Dialed dial(const net::Endpoint& endpoint) override { return dialer_(*this, endpoint); }
  void post(Task task) override;

  // Runs `task` in a turn of this thread, later if the thread is paused then.
  void run_at(Time time, Task task);
  void pause(Duration span) { paused_until_ = std::max(paused_until_, now() + span); }
  World& world() { return world_; }

 private:
  World& world_;
  Dialer dialer_;
  Time paused_until_;
  std::vector<Task> posted_;
};

}  // namespace ketamux::simulation
