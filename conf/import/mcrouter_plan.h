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

  bool operator==(const Plan& other) const = default;
};

Plan plan_for(const Node& handle, Handles& handles, Notes& notes);

}  // namespace ketamux::conf::mcrouter
