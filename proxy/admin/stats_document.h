// The JSON of /stats.
#pragma once

#include "proxy/control/pool_controller.h"
#include "proxy/stats/proxy_stats.h"

namespace ketamux::admin {

std::string stats_document(const stats::ProxyStats& stats, const net::MemoryBudget& memory,
                           control::PoolController& pool);

}  // namespace ketamux::admin
