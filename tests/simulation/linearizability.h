// A key's writes and token reads must have an order in which one memcached would have answered them so, and in which
// each comes after those that precede it. Only the key's troubles and its lifetimes explain a difference.
#pragma once

#include "tests/simulation/history.h"

namespace ketamux::simulation {

// Fails the run if there is no such order.
void check_linearizability(const Key& key);

}  // namespace ketamux::simulation
