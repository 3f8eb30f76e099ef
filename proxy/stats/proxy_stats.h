// The figures of the whole process.
#pragma once

#include <chrono>

#include "proxy/stats/counters.h"

namespace ketamux::stats {

constexpr std::string_view kRelease = "0.1.0";

struct ProxyStats {
  explicit ProxyStats(size_t workers) : threads(workers), counters(workers) {}

  [[nodiscard]] int64_t uptime_seconds() const {
    return std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - started).count();
  }

  const size_t threads;
  const std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
  PerThread<Proxy> counters;
  std::atomic<size_t> clients = 0;
  // The totals at the last `stats reset`. The admin port ignores them: its counters only rise.
  std::array<std::atomic<uint64_t>, Counters<Proxy>::kCount> at_reset{};
};

}  // namespace ketamux::stats
