// Keeps a view's floors, and the past epochs that say which keys they cover.
//
// A server gets every write of a key while it is one of the key's places or homes, and the routes send the key to its
// pool. If it did not during some epoch, only what it has stored since the floor at that epoch's end counts.
#pragma once

#include "proxy/control/views/report.h"

namespace ketamux::control {

// Adds the epoch of `last`, with the report's new floors.
void end_epoch(const pool::PoolView& last, const PoolReport& report, std::vector<pool::Epoch>& past);

// Applies the report to the floors of `next`, and forgets the epochs that are not needed or are too many.
void update_floors(const pool::PoolView& last, const PoolReport& report, pool::PoolView& next);

// All that the view has for one server.
std::vector<freshness::Floor> floors_of(const pool::PoolView& view, pool::ServerId server);

}  // namespace ketamux::control
