// Decides when a warm-up begins and ends, and which servers are its sources.
#pragma once

#include "proxy/control/views/report.h"

namespace ketamux::control {

// Of the view after `last`, which has this placement.
std::vector<pool::WarmUp> next_warm_ups(const pool::PoolView& last, const pool::Placement& placement,
                                        const PoolReport& report);

}  // namespace ketamux::control
