// The proxy's answers to `stats`, under the names that tools expect of memcached.
#pragma once

#include "proxy/filters/router.h"
#include "proxy/stats/proxy_stats.h"

namespace ketamux::frontend {

// `topic` is empty, "settings" or "reset".
std::string answer_stats(std::string_view topic, stats::ProxyStats& stats, const filters::Router& router,
                         const filters::Listener& listener, bool allows_flush);

}  // namespace ketamux::frontend
