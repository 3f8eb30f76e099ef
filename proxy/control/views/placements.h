// Walks the placements of a pool's view.
#pragma once

#include <set>

#include "proxy/pool/view/view.h"

namespace ketamux::control {

// The servers that are up, and on the ring of this placement of the view.
inline std::set<pool::ServerId> serving_in(const pool::PoolView& view, const pool::Placement& placement) {
  std::set<pool::ServerId> servers;
  for (size_t i = 0; i < placement.servers.size(); ++i) {
    const pool::ServerId id = placement.servers[i];
    if (placement.live[i] && id != pool::ServerId::none && view.servers.at(id).is_up) servers.insert(id);
  }
  return servers;
}

// Those that are up, and are owners or sources.
inline std::set<pool::ServerId> serving(const pool::PoolView& view) {
  std::set<pool::ServerId> servers = serving_in(view, view.placement);
  for (const pool::WarmUp& warm_up : view.warm_ups) servers.merge(serving_in(view, warm_up.sources));
  return servers;
}

void for_each_earlier_placement(auto& view, const auto& visit) {
  for (auto& warm_up : view.warm_ups) visit(warm_up.sources);
  if (view.first_homes) visit(view.first_homes->placement);
}

}  // namespace ketamux::control
