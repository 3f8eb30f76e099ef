// The promise to every read, plain ones included: no value is older than a write that was confirmed before it began.
#pragma once

#include "tests/simulation/history.h"

namespace ketamux::simulation {

// Fails the run if an operation saw what it should not have, or if a strict read missed for no cause. A plain read may
// overlook another proxy's write for `near_ttl`.
void check_freshness(const Key& key, Duration near_ttl);

}  // namespace ketamux::simulation
