// Where a proxy's view puts a key, in the simulation's terms.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "proxy/protocol/stats_reply.h"
#include "tests/simulation/model_resolver.h"

namespace ketamux::pool {
struct View;
}  // namespace ketamux::pool

namespace ketamux::simulation {

struct KeyPlace {
  size_t server;
  uint64_t id;                       // the proxy's, which is another for each time that the server joins a pool
  uint64_t floor;                    // 0 for none
  std::optional<uint64_t> last_old;  // the CAS of a leftover is at most this; none if the CAS does not tell
  bool is_owner;
  bool is_stand_in;
  bool is_acting_home;
  bool is_contested;
  protocol::ServerProcess process;  // by which the view has ranked it
};

struct Routing {
  std::vector<KeyPlace> places;  // those that are in service, the primary first
  bool is_disputed;              // another ring in use gives it another primary, or its own is contested
};

Routing routing_in(const pool::View& view, std::string_view key);
// Those of all pools, whether or not a key of the run is on them.
ServerSet servers_in(const pool::View& view);
// True only if no key can have other places.
bool routes_alike(const pool::View& one, const pool::View& other);

}  // namespace ketamux::simulation
