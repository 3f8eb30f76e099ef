#include "conf/import/mcrouter.h"

#include <fmt/format.h>

#include <algorithm>

#include "conf/config.h"
#include "conf/import/mcrouter_process.h"
#include "conf/import/mcrouter_routes.h"

namespace ketamux::conf::mcrouter {
namespace {

Node write_route(const OwnRoute& route) {
  Node keys = map_at(route.place, {{"prefix", route.routing_prefix + route.key_prefix}, {"pool", route.pool->name}});
  if (!route.routing_prefix.empty()) put(keys, "strip", route.key_prefix.empty() ? "true" : route.routing_prefix);
  Node also{Node::Kind::list, route.place};
  for (const OwnPool* const pool : route.also) append(also, scalar_at(route.place, pool->name));
  if (!also.items.empty()) put(keys, "also", std::move(also));
  return keys;
}

bool is_far(const OwnPool& pool, const OwnRoutes& routes) {
  return std::ranges::any_of(routes.all,
                             [&](const OwnRoute& route) { return std::ranges::count(route.also, &pool) != 0; });
}

// As Config::assign_roles() will see it.
bool is_remote(const OwnPool& pool, const OwnRoutes& routes) {
  return pool.name != kDefaultPool && is_far(pool, routes) &&
         std::ranges::none_of(routes.all, [&](const OwnRoute& route) {
           return route.pool == &pool && (route.routing_prefix.empty() || !route.also.empty());
         });
}

// A far pool's backends are left to its own region to eject, unless a route that does not strip leads to it.
void settle_roles(const OwnPools& pools, OwnRoutes& routes, Notes& notes) {
  for (const OwnPool& pool : pools.all()) {
    if (!is_far(pool, routes)) continue;
    const std::string name = quote(pool.name);
    notes.add(
        pool.place,
        fmt::format(
            "the pool {} gets broadcasts. Those that it misses become deletes, and if these are lost it is flushed",
            name));
    if (routes.near_pools.contains(&pool)) {
      if (!is_remote(pool, routes)) continue;
      routes.all.push_back({"", "local pool " + pool.name, pool.place, &pool});
      notes.add(pool.place, fmt::format("the route {} takes no key. It only marks that pool as one of this region",
                                        quote(routes.all.back().key_prefix)));
    } else if (is_remote(pool, routes)) {
      notes.add(pool.place, fmt::format("the pool {} counts as another region's, whose own proxies eject its backends. "
                                        "Their file must list it alike. If it has none, give it a 'listen'",
                                        name));
    } else {
      notes.add(pool.place, fmt::format("the pool {} counts as this region's, also for /readyz, because a route with "
                                        "'also' leads to it. Remove such routes if no client sends their prefixes",
                                        name));
    }
  }
}

// Regions often reach each other's servers by TLS, and so on other ports than their own.
bool has_other_addresses(const OwnPools& pools, const OwnRoutes& routes) {
  return std::ranges::any_of(pools.all(), [&](const OwnPool& pool) {
    return !routes.near_pools.contains(&pool) && is_far(pool, routes) && pool.plan.copies[0].servers[0]->uses_tls;
  });
}

Node write_pools_and_routes(OwnPools& pools, const OwnRoutes& routes, Place place) {
  Node body{Node::Kind::map, place};
  if (const std::string zone = pools.zone(); !zone.empty()) put(body, "zone", zone);
  const bool is_shared = has_other_addresses(pools, routes);
  Node written{Node::Kind::map, place};
  for (const OwnPool& pool : pools.all()) put(written, pool.name, pools.write(pool, is_shared));
  if (pools.all().size() == 1 && pools.all()[0].name == kDefaultPool) {
    std::ranges::copy(written.entries[0].value->entries, std::back_inserter(body.entries));
  } else {
    put(body, "pools", std::move(written));
  }
  Node list{Node::Kind::list, place};
  for (const OwnRoute& route : routes.all) append(list, write_route(route));
  if (!list.items.empty()) put(body, "routes", std::move(list));
  return body;
}

}  // namespace

Imported convert(const Node& root, const CommandLine& flags, Notes& notes) {
  notes.check_keys(root, {"pools", "named_handles", "route", "routes", "macros", "consts"});
  Pools their_pools(root, flags, notes);
  Handles handles(root, their_pools, notes);
  OwnPools pools(flags, notes);
  OwnRoutes routes = plan_routes(root, flags, handles, pools, notes);
  if (pools.all().empty()) stop(root, "no route reaches a server, so there is nothing to convert");
  their_pools.note_unused();
  settle_roles(pools, routes, notes);
  const Node body = write_pools_and_routes(pools, routes, root.place);

  std::vector<std::string> lines = notes.lines();
  Node config = process_keys(flags, body, lines);
  std::ranges::copy(body.entries, std::back_inserter(config.entries));
  place_admin(config, lines);
  return {to_yaml(config), std::move(lines)};
}

}  // namespace ketamux::conf::mcrouter
