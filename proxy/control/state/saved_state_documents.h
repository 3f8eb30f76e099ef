// A SavedState as bytes, for the state file and for a takeover. The readers throw Unreadable.
#pragma once

#include "proxy/control/saved_state.h"
#include "proxy/control/state/format.h"

namespace ketamux::state {

std::string write_state(const control::SavedState& state, net::Duration calendar_offset);
// Throws Unreadable.
control::SavedState read_state(std::string_view bytes, net::Duration calendar_offset);

}  // namespace ketamux::state
