// Walks the placements of a pool's view.
#pragma once

#include <algorithm>
#include <set>

#include "proxy/pool/view/view.h"

namespace ketamux::control {

void for_each_earlier_placement(auto& view, const auto& visit) {
  for (auto& warm_up : view.warm_ups) visit(warm_up.sources);
  if (view.first_homes) visit(view.first_homes->placement);
}

// From its placement and its servers' states.
inline void find_acting_homes(pool::PoolView& view) {
  const pool::Placement& now = view.placement;
  ring::LiveSet undrained;
  for (const pool::ServerId id : now.servers) undrained.push_back(view.servers.at(id).state != pool::State::drained);
  const ring::LiveSet regular = now.layout->full();
  if (std::ranges::equal(regular, undrained, std::less_equal())) return view.acting_homes.reset();
  view.acting_homes = undrained == now.live ? now : pool::Placement(now.layout, now.servers, undrained);
}

}  // namespace ketamux::control
