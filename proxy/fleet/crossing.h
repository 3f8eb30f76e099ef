// What a change from one view to the next amounts to.
#pragma once

#include "proxy/fleet/records.h"

namespace ketamux::fleet {

// Up, and on the ring. No other server can be journalled for a write that is confirmed.
Servers in_service(const pool::View& view);
Servers out_of_service(const pool::View& view);
// Those that are read again in `next`, and so must have caught up.
Servers returning(const pool::View& last, const pool::View& next);
// Those that are new in `next`, and up. What they hold has missed writes, or has even taken some under another id since
// the change was planned.
Servers newcomers(const pool::View& last, const pool::View& next);

// Whether some key's places differ, so that a bridge must stand between the two.
bool needs_bridge(const pool::View& last, const pool::View& next);
// Whether requests fail until the change is made.
bool is_failover(const pool::View& last, const pool::View& next);

}  // namespace ketamux::fleet
