// Finds, by the boards, the servers that other proxies or an earlier process have had and that this one's file lacks.
#pragma once

#include "proxy/control/pools.h"

namespace ketamux::control {

// Starts a monitor for each. Their addresses are another process's, and may lead elsewhere from here or by now, so each
// has yet to be recognised.
Monitors seek_sources(Pools& pools, const conf::Config& config, const conf::Pool& pool);

}  // namespace ketamux::control
