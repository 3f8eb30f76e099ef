// Finds the one pool that does what a route handle does for all operations, or refuses the handle.
//
// Where `set` goes is where keys live. Every other operation must stay within those places.
#pragma once

#include "conf/import/mcrouter_handles.h"

namespace ketamux::conf::mcrouter {

struct Plan {
  std::vector<Copy> copies;  // in the order in which `get` asks them; empty if the handle reaches no server
  std::vector<Copy> spares;  // one server each
  bool fails_over = false;
  std::optional<Shadow> shadow;
  bool reads_in_order = false;  // or else at any copy

  [[nodiscard]] bool has_server(const auto& fits) const {
    const auto has = [&](const Copy& copy) {
      return std::ranges::any_of(copy.servers, [&](const Server* server) { return fits(*server); });
    };
    return std::ranges::any_of(copies, has) || std::ranges::any_of(spares, has);
  }
  bool operator==(const Plan& other) const = default;
};

Plan plan_for(const Node& handle, Handles& handles, Notes& notes);

// A handle that reads in one pool and sends `set` to another, as for a region's share of a broadcast.
struct Detour {
  std::vector<Copy> read;
  Plan written;
};

// Nothing if the handle is not of that kind.
std::optional<Detour> detour_for(const Node& handle, Handles& handles, Notes& notes);

// Whether `copy` finds each key where `holders` have it.
bool is_held(const Copy& copy, const std::vector<Copy>& holders);

}  // namespace ketamux::conf::mcrouter
