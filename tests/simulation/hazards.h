// The kinds of trouble that can be left out of the draws, to find which one a failure needs. Cuts, freezes, restarts,
// garbage, evictions and reloads are always drawn.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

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

  std::bitset<kHazardNames.size()> chosen;
  // Faults and changes come so many times as often. A bug that needs several at once then shows far sooner.
  int pace = 1;
};

}  // namespace ketamux::simulation
