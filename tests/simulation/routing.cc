#include "tests/simulation/routing.h"

#include "proxy/pool/view/places.h"

namespace ketamux::simulation {
namespace {

const pool::PoolView& pool_of(const pool::View& view, std::string_view key) {
  const conf::Route* longest = nullptr;
  for (const conf::Route& route : view.config->routes) {
    if (key.starts_with(route.prefix) && (longest == nullptr || route.prefix.size() > longest->prefix.size()))
      longest = &route;
  }
  return *view.pools[longest->pool];
}

}  // namespace

Routing routing_in(const pool::View& view, std::string_view key) {
  const pool::PoolView& pool = pool_of(view, key);
  std::vector<KeyPlace> found;
  const pool::Places places = pool::places_of(pool, key);
  for (const pool::Place& place : places.all) {
    const pool::ServerView& server = pool.servers.at(place.server);
    if (!server.is_up || !server.endpoint) continue;
    const freshness::Floor& floor = place.floor;
    // Each process counts floors in its own way, so they are told apart by their CAS, if they have one.
    const bool has_cas = floor.cas != freshness::Floor::kUnknown || floor.is_contested();
    const uint64_t name = has_cas ? floor.cas : floor.cas - floor.serial;
    found.push_back({server_at(*server.endpoint), static_cast<uint64_t>(place.server), floor ? name : 0,
                     has_cas ? std::optional(floor.cas) : std::nullopt, place.is_owner, place.is_stand_in,
                     place.is_acting_home, floor.is_contested(), server.process});
  }
  return {std::move(found), places.is_disputed};
}

ServerSet servers_in(const pool::View& view) {
  ServerSet servers;
  for (const auto& pool : view.pools) {
    for (const auto& [id, server] : pool->servers) {
      if (server.endpoint) servers.set(server_at(*server.endpoint));
    }
  }
  return servers;
}

bool routes_alike(const pool::View& one, const pool::View& other) {
  return one.config == other.config && one.pools == other.pools;
}

}  // namespace ketamux::simulation
