// The keys of a pool that say how its reads are served.
#pragma once

#include "conf/config.h"
#include "conf/setting.h"

namespace ketamux::conf {

constexpr size_t kMaxPrefixBytes = 250;

Hedge read_hedge(const Setting& setting);
std::optional<NearCache> read_near_cache(const Setting& setting);
// Near caches are part of limits.memory, and must leave most of it to requests.
void check_near_memory(const Config& config, const Setting& file);

}  // namespace ketamux::conf
