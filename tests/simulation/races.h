// Races that random draws seldom hit, as scripts.
//
// A script does not know which commands the proxy sends, so that it still covers its race when they change. It is
// played in many takes instead, each of which holds the proxy's work at another moment.
#pragma once

#include "tests/simulation/world.h"

namespace ketamux::simulation {

struct Take {
  static constexpr size_t kMoments = 16;

  size_t moment;       // see Scene::hold()
  size_t variant;      // each script reads its own choices from the bits
  size_t members = 1;  // more than one are a fleet, unless they are only peers
  bool are_peers = false;
  [[nodiscard]] bool chooses(size_t bit) const { return (variant >> bit & 1) != 0; }
};

struct Race {
  std::string_view name;
  size_t choices;
  void (*play)(World& world, Take take);
  size_t members = 1;
  size_t moments = Take::kMoments;

  [[nodiscard]] size_t takes() const { return moments << choices; }
  [[nodiscard]] Take take(size_t number, bool are_peers) const {
    return {number % moments, number / moments, members, are_peers};
  }
};

std::span<const Race> races();

}  // namespace ketamux::simulation
