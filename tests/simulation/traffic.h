// Clients that come, go and send random commands until a given time.
#pragma once

#include "tests/simulation/stage.h"

namespace ketamux::simulation {

class Traffic {
 public:
  Traffic(Stage& stage, Keys keys);

  void start(Time end);
  // Many more clients each send all that they have at once.
  void burst();
  void check_locks() const;
  [[nodiscard]] const Keys& keys() const { return keys_; }

 private:
  void keep_busy(size_t seat);
  void keep_contesting_locks();

  Stage& stage_;
  World& world_ = stage_.world;
  const Keys keys_;
  const bool flushes_ = world_.one_in(4);
  // Large values take most of a run's time, so they are kept for where memory is short, and a few other runs.
  const size_t most_padding_ =
      world_.one_in(stage_.config().limits.memory < conf::Limits().memory ? 2 : 16) ? 100'000 : 2000;
  Time end_;
  std::vector<ModelClient*> seats_;
  Keys locks_;
};

}  // namespace ketamux::simulation
