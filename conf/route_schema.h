// The keys that name pools: `routes`, `mirror` and `invalidate`. They are read once all pools are known.
#pragma once

#include "conf/config.h"
#include "conf/setting.h"

namespace ketamux::conf {

size_t read_pool_name(const Setting& setting, const std::vector<Pool>& pools);
std::optional<Mirror> read_mirror(const Setting& setting, const Pool& main, const std::vector<Pool>& pools);
// For the writes of the pool `source`.
std::vector<std::string> read_far_pools(const Setting& setting, size_t source, const std::vector<Pool>& pools);
// The longest prefix comes first.
std::vector<Route> read_routes(const Setting& setting, const std::vector<Pool>& pools);

}  // namespace ketamux::conf
