#include "proxy/fleet/crossing.h"

#include <algorithm>

#include "proxy/control/views/placements.h"

namespace ketamux::fleet {
namespace {

using pool::ServerId;
using pool::View;

Servers servers_that(const View& view, bool are_up) {
  Servers servers;
  for (const auto& pool : view.pools) {
    for (const auto& [id, server] : pool->servers) {
      if (server.is_up == are_up) servers.insert(id);
    }
  }
  return servers;
}

}  // namespace

Servers in_service(const View& view) {
  Servers servers;
  for (const auto& pool : view.pools) servers.merge(control::serving_in(*pool, pool->placement));
  return servers;
}

Servers out_of_service(const View& view) {
  Servers servers = servers_that(view, true);
  for (const ServerId id : in_service(view)) servers.erase(id);
  servers.merge(servers_that(view, false));
  return servers;
}

Servers returning(const View& last, const View& next) {
  const Servers was_out = out_of_service(last);
  const Servers was_down = servers_that(last, false);
  Servers servers = in_service(next);
  std::erase_if(servers, [&](ServerId id) { return !was_out.contains(id); });
  for (const auto& pool : next.pools) {
    for (const pool::WarmUp& warm_up : pool->warm_ups) {
      for (const ServerId id : warm_up.sources.servers) {
        if (was_down.contains(id) && pool->servers.at(id).is_up) servers.insert(id);
      }
    }
  }
  return servers;
}

Servers newcomers(const View& last, const View& next) {
  Servers servers = servers_that(next, true);
  for (const bool are_up : {true, false}) {
    for (const ServerId id : servers_that(last, are_up)) servers.erase(id);
  }
  return servers;
}

bool needs_bridge(const View& last, const View& next) {
  if (last.pools.size() != next.pools.size()) return true;
  for (size_t i = 0; i < last.pools.size(); ++i) {
    const auto after = next.pool_named(last.config->pools[i].name);
    if (!after || !has_same_places(*last.pools[i], *after)) return true;
  }
  return false;
}

bool is_failover(const View& last, const View& next) {
  const Servers was_up = servers_that(last, true);
  return std::ranges::any_of(servers_that(next, false), [&](ServerId id) { return was_up.contains(id); });
}

}  // namespace ketamux::fleet
