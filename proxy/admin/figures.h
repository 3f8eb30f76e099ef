// All that /stats and /metrics report, gathered once in a form that both can write.
#pragma once

#include "proxy/control/pool_controller.h"
#include "proxy/stats/proxy_stats.h"

namespace ketamux::admin {

struct ReloadStatus {
  uint64_t successes = 0;
  uint64_t failures = 0;
  std::string error;  // of the latest attempt
};

struct Sources {
  stats::ProxyStats& stats;
  const net::MemoryBudget& memory;
  control::PoolController& pool;
  const control::Events& events;
  const ReloadStatus& reloads;
};

struct Figure {
  stats::Description description;
  double value;
};

struct BackendFigures {
  control::BackendStatus status;
  std::vector<Figure> figures;
  std::vector<Figure> failures;
  std::array<uint64_t, stats::kLatencyBuckets> latency;
  double latency_sum_seconds;
};

struct Figures {
  std::vector<Figure> proxy;
  std::vector<Figure> commands;
  std::vector<BackendFigures> backends;
};

Figures gather(const Sources& sources);

}  // namespace ketamux::admin
