// The simulation's command line.
#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>

#include "proxy/base/log.h"
#include "tests/simulation/batch.h"
#include "tests/simulation/races.h"
#include "tests/simulation/random_run.h"
#include "tests/simulation/words.h"

namespace ketamux::simulation {
namespace {

int print_usage() {
  fmt::print(stderr, R"(simulate FIRST_SEED [COUNT]  random runs; a single one is traced on stderr
simulate RACE [TAKE]         all takes of a scripted race, or one with a trace
simulate --races             lists the races

  --fleet        the random runs are of a fleet, and not of one proxy
  --peers        they, or a fleet's race, are of several proxies with no fleet
  --twins        with either of these, the proxies have two pools over the same servers
  --drained      in storms, the file drains one backend
  --key=KEY      trace only the commands of this key
  --keep-going   go on after a failure, and list all that failed
  --jobs=N       in N processes
  --every=N      only every Nth run or take
  --pace=N       faults and changes come N times as often
  --stable       draw only well-behaved, modern servers, and no bursts or takeovers
  --with=HAZARD  after --stable, put one back: {}
  --no=HAZARD    leave one out
)",
             fmt::join(kHazardNames, ", "));
  return 2;
}

bool take_option(std::string_view option, Batch& batch, Hazards& hazards) {
  const std::string_view value = option.substr(option.find('=') + 1);
  const size_t hazard = std::ranges::find(kHazardNames, value) - kHazardNames.begin();
  if (option == "--keep-going") {
    batch.keeps_going = true;
  } else if (option.starts_with("--key=")) {
    batch.traced_key = value;
  } else if (option.starts_with("--jobs=")) {
    batch.jobs = std::max<size_t>(number_in(value), 1);
  } else if (option.starts_with("--every=")) {
    batch.step = std::max<uint64_t>(number_in(value), 1);
  } else if (option.starts_with("--pace=")) {
    hazards.pace = static_cast<int>(std::clamp<uint64_t>(number_in(value), 1, 100));
  } else if (option == "--twins") {
    hazards.has_twins = true;
  } else if (option == "--drained") {
    hazards.has_lasting_drain = true;
  } else if (option == "--stable") {
    hazards.chosen.reset();
  } else if ((option.starts_with("--with=") || option.starts_with("--no=")) && hazard < kHazardNames.size()) {
    hazards.chosen.set(hazard, option.starts_with("--with="));
  } else {
    return false;
  }
  return true;
}

int play_and_report(const Batch& batch) {
  if (batch.count > 1) log::set_level(log::Level::off);
  const BatchResult result = play_batch(batch);
  for (size_t i = 0; i < kEventNames.size(); ++i) fmt::print("{}={} ", kEventNames[i], result.coverage[i]);
  fmt::print("\n");
  if (result.failed.empty()) return 0;
  fmt::print("{} failed; give one number alone to replay it: {}\n", result.failed.size(),
             fmt::join(result.failed, " "));
  return kFailedCheck;
}

int simulate(Words arguments) {
  if (arguments.size() == 1 && arguments[0] == "--races") {
    for (const Race& race : races()) fmt::print("{}\n", race.name);
    return 0;
  }
  Batch batch{.label = "seed"};
  Hazards hazards;
  hazards.chosen.set();
  auto* run = run_at_random;
  std::vector<std::string_view> operands;
  for (const std::string_view argument : arguments) {
    if (!argument.starts_with('-')) {
      operands.push_back(argument);
    } else if (argument == "--fleet") {
      run = run_fleet_at_random;
    } else if (argument == "--peers") {
      run = run_peers_at_random;
    } else if (!take_option(argument, batch, hazards)) {
      return print_usage();
    }
  }
  if (operands.empty() || operands.size() > 2) return print_usage();

  if (starts_with_digit(operands[0])) {
    batch.first = number_in(operands[0]);
    batch.count = operands.size() == 2 ? number_in(operands[1]) : 1;
    batch.play = [run, hazards](World& world, uint64_t /*seed*/) { run(world, hazards); };
    return play_and_report(batch);
  }
  const auto race = std::ranges::find(races(), operands[0], &Race::name);
  if (race == races().end()) return print_usage();
  batch.label = fmt::format("{} take", race->name);
  batch.first = operands.size() == 2 ? number_in(operands[1]) : 0;
  batch.count = operands.size() == 2 ? 1 : race->takes();
  batch.play = [race, run](World& world, uint64_t take) {
    race->play(world, race->take(take, run == run_peers_at_random));
  };
  return play_and_report(batch);
}

}  // namespace
}  // namespace ketamux::simulation

int main(int argc, char** argv) {
  // Else each run would give its memory back to the kernel, and the next would fault it in again.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  ketamux::simulation::name_run("simulate");
  return ketamux::simulation::simulate(std::vector<std::string_view>(argv + 1, argv + argc));
}
