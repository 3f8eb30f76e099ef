// When an item may end. Its lifetime is the one that it was stored with, or that of a touch since.
#pragma once

#include "tests/simulation/history.h"

namespace ketamux::simulation {

// Each is about the item that `origin` stored, as `finder` met it.
bool may_have_expired(const Operation& origin, const Operation& finder);
// Also with the lifetime that the finder was told.
bool may_be_alive(const Operation& origin, const Operation& finder);

// The latest end of a follower's copy, as of `now`, if the primary's item ends at `end`.
Time latest_end_of_copy(const Operation& origin, Time end, Time now);

}  // namespace ketamux::simulation
