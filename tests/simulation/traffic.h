// Clients that come, go and send random commands until a given time.
#pragma once

#include "tests/simulation/stage.h"

namespace ketamux::simulation {

class Traffic {
 public:
  Traffic(Stage& stage, Keys keys, size_t most_padding);

  void start(Time end);
  // Many more clients each send all that they have at once.
  void burst();
  [[nodiscard]] const Keys& keys() const { return keys_; }

 private:
  void keep_busy(size_t seat);
  void keep_contesting_locks();
  void keep_counting(Key& counter);

  Stage& stage_;
  World& world_ = stage_.world;
  const Keys keys_;
  const bool flushes_ = world_.one_in(4);
  const size_t most_padding_;
  Time end_;
  std::vector<ModelClient*> seats_;
  size_t locks_ = 0;
};

}  // namespace ketamux::simulation
