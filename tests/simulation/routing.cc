#include "tests/simulation/routing.h"

#include "proxy/pool/view/places.h"
#include "tests/simulation/model_resolver.h"

namespace ketamux::simulation {

std::vector<KeyPlace> places_in(const pool::View& view, std::string_view key) {
  if (view.bridge_to) return places_in(*view.bridge_to, key);
  const conf::Route* longest = nullptr;
  for (const conf::Route& route : view.config->routes) {
    if (key.starts_with(route.prefix) && (longest == nullptr || route.prefix.size() > longest->prefix.size()))
      longest = &route;
  }
  const pool::PoolView& pool = *view.pools[longest->pool];
  std::vector<KeyPlace> found;
  for (const pool::Places places = pool::places_of(pool, key); const pool::Place& place : places.all) {
    const pool::ServerView& server = pool.servers.at(place.server);
    if (!server.is_up || !server.endpoint) continue;
    const freshness::Floor& floor = place.floor;
    found.push_back({server_at(*server.endpoint), static_cast<uint64_t>(place.server), floor.serial,
                     floor.cas == freshness::Floor::kUnknown ? std::nullopt : std::optional(floor.cas), place.is_owner,
                     place.is_stand_in});
  }
  return found;
}

bool routes_alike(const pool::View& one, const pool::View& other) {
  if (one.bridge_to) return routes_alike(*one.bridge_to, other);
  if (other.bridge_to) return routes_alike(one, *other.bridge_to);
  return one.config == other.config && one.pools == other.pools;
}

}  // namespace ketamux::simulation
