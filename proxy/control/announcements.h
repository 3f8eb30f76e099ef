// Tells the operator what has changed.
#pragma once

#include <map>

#include "proxy/control/events.h"
#include "proxy/control/roster.h"

namespace ketamux::control {

std::string_view name_of(State state);
// One line for each backend whose state is not the one last shown, which it then becomes.
void announce_states(const Roster& roster, Events& events);
// One line for each backend whose name leads elsewhere now.
void announce_moves(const Roster& roster, Events& events);
void announce_warm_up(const conf::Pool& pool, bool has_begun, Events& events);

// By the pool's name.
using Layouts = std::map<std::string, freshness::History::LayoutPtr>;
// What changed, and how many keys that moves.
void announce_reload(const conf::Config& before, const conf::Config& after, const Layouts& old_layouts,
                     const Layouts& new_layouts, Events& events);

}  // namespace ketamux::control
