// A pool's next view, as a pure function of its last view and a report.
#pragma once

#include "proxy/control/views/report.h"

namespace ketamux::control {

// With every member up.
pool::PoolView first_view(const PoolReport& report);

// It may build rings, which takes a while.
pool::PoolView next_view(const pool::PoolView& last, const PoolReport& report);

// About the heap that the rings of all its pools take.
size_t bytes_of_rings(const pool::View& view);

}  // namespace ketamux::control
