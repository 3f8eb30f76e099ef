// Decides when a warm-up begins and ends, and which servers are its sources.
#pragma once

#include "proxy/control/views/report.h"

namespace ketamux::control {

// `next` has only its placement so far. A warm-up lasts until the copier is done, and at least its time.
// Gives the servers that are to come before all others from now on.
std::set<pool::ServerId> update_warm_ups(const pool::PoolView& last, const PoolReport& report, pool::PoolView& next);

}  // namespace ketamux::control
