// Makes our `routes` from mcrouter's two kinds of prefix.
//
// A *routing prefix*, /region/cluster/, picks the routes that have it among their aliases, and is no part of the stored
// key. With a star it picks several, which is a broadcast. Within a route, a *policy* is for keys that start with its
// text.
#pragma once

#include "conf/import/mcrouter_own_pools.h"

namespace ketamux::conf::mcrouter {

struct OwnRoute {
  std::string routing_prefix;
  std::string key_prefix;
  Place place;
  const OwnPool* pool = nullptr;
  std::vector<const OwnPool*> also;
};

struct OwnRoutes {
  std::vector<OwnRoute> all;
  std::set<const OwnPool*> near_pools;  // those that this region's aliases read
};

// Adds the pools that they lead to.
OwnRoutes plan_routes(const Node& root, const CommandLine& flags, Handles& handles, OwnPools& pools, Notes& notes);

}  // namespace ketamux::conf::mcrouter
