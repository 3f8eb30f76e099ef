// One run: the real workers and pool controller between model clients and model servers, under random faults.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ketamux::simulation {

// What a run went through, to show that the checks had something to check.
struct Coverage {
  size_t hits = 0;
  size_t ejections = 0;
  size_t overflows = 0;
  size_t refetches = 0;
  size_t reloads = 0;
  size_t copies = 0;
};

// Throws std::logic_error if a check fails. The same seed gives the same run.
Coverage run_scenario(uint64_t seed, bool traced);

}  // namespace ketamux::simulation
