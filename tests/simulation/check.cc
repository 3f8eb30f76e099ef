#include "tests/simulation/check.h"

#include <cstdio>
#include <cstdlib>

namespace ketamux::simulation {
namespace {

std::string run_name;

}  // namespace

void name_run(std::string name) { run_name = std::move(name); }

void fail(std::string_view reason) {
  fmt::print("{} failed: {}\n", run_name, reason);
  std::fflush(stdout);
  std::_Exit(kFailedCheck);
}

}  // namespace ketamux::simulation
