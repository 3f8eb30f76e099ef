// Tells the operator what has changed in a pool.
#pragma once

#include "proxy/control/events.h"
#include "proxy/control/roster.h"

namespace ketamux::control {

std::string_view name_of(State state);

// One line for each backend whose state is not the one last shown, which it then becomes.
void announce_states(const Roster& roster, Events& events);
// Backends that came, went or changed, and how many keys that moves.
void announce_changes(const Roster& before, const Roster& after, Events& events);

}  // namespace ketamux::control
