// A SavedState as bytes, for the state file and for a takeover. The readers throw Unreadable.
#pragma once

#include "proxy/control/saved_state.h"
#include "proxy/control/state/format.h"

namespace ketamux::state {

struct NumberedState {
  control::SavedState state;
  uint64_t serial = 0;  // see CrashRecord
};

std::string write_state(const NumberedState& numbered, net::Duration calendar_offset);
NumberedState read_state(std::string_view bytes, net::Duration calendar_offset);

}  // namespace ketamux::state
