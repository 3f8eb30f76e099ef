// A proxy that routes keys to one pool bypasses the pool to which this one routes them, and may not even have it. So
// what one pool's notices say of routes is passed on to the others.
#pragma once

#include "proxy/control/notices/pool_notices.h"

namespace ketamux::control {

// `all` are those of the view's pools.
void pass_on_routes(const pool::View& view, const std::vector<std::shared_ptr<PoolNotices>>& all);

}  // namespace ketamux::control
