// Keeps the ordinals by which a key's places are ordered. A server that is new, returns or has restarted may lack
// items, so it follows those that have served without a break, for as long as they do.
#pragma once

#include "proxy/control/views/report.h"

namespace ketamux::control {

// Also begins and ends the refills. The servers and warm-ups of `next` must be in place.
void update_seniority(const pool::PoolView& last, const PoolReport& report, pool::PoolView& next);

// Those who turn warm-up off still want their copies back.
inline pool::Time end_of_refill(pool::Time since, std::chrono::milliseconds warm_up) {
  return since + std::max<std::chrono::milliseconds>(warm_up, std::chrono::minutes(5));
}

}  // namespace ketamux::control
