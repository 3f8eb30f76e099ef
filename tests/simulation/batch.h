// Plays numbered runs in child processes, so that a failed check, a crash or an endless loop ends only its own run.
#pragma once

#include "tests/simulation/world.h"

namespace ketamux::simulation {

struct Batch {
  std::string label;  // of a run, before its number
  uint64_t first = 0;
  uint64_t count = 1;
  uint64_t step = 1;
  size_t jobs = 1;
  bool keeps_going = false;
  std::string traced_key;
  std::function<void(World& world, uint64_t number)> play;
};

struct BatchResult {
  Coverage coverage{};  // of the runs that passed
  std::vector<uint64_t> failed;
};

// A batch of one is traced, and runs in this process, for a debugger.
BatchResult play_batch(const Batch& batch);

}  // namespace ketamux::simulation
