// simulate FIRST_SEED [COUNT]: runs the simulation for each seed. A single seed is traced on stderr.
#include <fmt/core.h>

#include "proxy/base/log.h"
#include "tests/simulation/scenario.h"

int main(int argc, char** argv) {
  using namespace ketamux;
  const uint64_t first = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 0;
  const uint64_t count = argc > 2 ? std::strtoull(argv[2], nullptr, 10) : 1;
  if (count > 1) log::set_level(log::Level::off);
  simulation::Coverage total;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    try {
      const simulation::Coverage run = simulation::run_scenario(seed, count == 1);
      total = {total.hits + run.hits,           total.ejections + run.ejections, total.overflows + run.overflows,
               total.refetches + run.refetches, total.reloads + run.reloads,     total.copies + run.copies};
    } catch (const std::exception& failure) {
      fmt::print("seed {} failed: {}\nreplay it with: {} {}\n", seed, failure.what(), argv[0], seed);
      return 1;
    }
  }
  fmt::print("seeds={} hits={} ejections={} overflows={} refetches={} reloads={} copies={}\n", count, total.hits,
             total.ejections, total.overflows, total.refetches, total.reloads, total.copies);
  return 0;
}
