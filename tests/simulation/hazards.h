// The kinds of trouble that can be left out of the draws, to find which one a failure needs. Cuts, freezes, restarts,
// garbage, evictions and reloads are always drawn.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

#include "tests/simulation/world.h"

namespace ketamux::simulation {

enum class Hazard : uint8_t {
  old_dialects,
  renumbering,
  no_cas,
  proxies,
  no_room,
  no_flush,
  moving_names,
  bursts,
  takeovers
};
constexpr auto kHazardNames = std::to_array<std::string_view>(
    {"old-dialects", "renumbering", "no-cas", "proxies", "no-room", "no-flush", "moving-names", "bursts", "takeovers"});

struct Hazards {
  [[nodiscard]] bool has(Hazard hazard) const { return chosen[static_cast<size_t>(hazard)]; }
  // What the length of a run's faults is divided by. At a higher pace, half of the runs shorten them as much.
  [[nodiscard]] int draw_shortening(World& world) const { return pace > 1 && world.one_in(2) ? pace : 1; }

  std::bitset<kHazardNames.size()> chosen;
  int pace = 1;            // faults and changes come so many times as often
  bool has_twins = false;  // see with_twin() in crowd_run.cc
  bool has_lasting_drain = false;
};

}  // namespace ketamux::simulation
