// The proxy's answers to `stats`, under the names that tools expect of memcached.
#pragma once

#include "conf/config.h"
#include "proxy/stats/proxy_stats.h"

namespace ketamux::client {

// `topic` is empty, "settings" or "reset".
std::string answer_stats(std::string_view topic, stats::ProxyStats& stats, const conf::Config& config,
                         bool allows_flush);

}  // namespace ketamux::client
