// All that /stats and /metrics report, in a form that both can write. Figures owns its data, so any thread may read it.
#pragma once

#include "proxy/control/view_source.h"
#include "proxy/stats/proxy_stats.h"

namespace ketamux::discovery {
class Discoverer;
}  // namespace ketamux::discovery

namespace ketamux::fleet {
class Member;
struct Status;
}  // namespace ketamux::fleet

namespace ketamux::admin {

class Watch;

struct ReloadStatus {
  uint64_t successes = 0;
  uint64_t failures = 0;
  std::string error;  // of the latest attempt
};

struct Sources {
  stats::ProxyStats& stats;
  const base::MemoryBudget& memory;
  control::Pools& pools;
  control::ViewSource& view_source;
  fleet::Member* member;  // null without a fleet
  const control::Events& events;
  const ReloadStatus& reloads;
  const discovery::Discoverer& discoverer;
  const bool& is_leaving;
  // Calls back, on the control thread, with the busiest of each worker.
  std::function<void(std::function<void(std::vector<stats::ClientFigures>)>)> list_clients;
  // Calls back with the error, or with an empty text.
  std::function<void(std::function<void(const std::string& error)>)> reload;
};

struct Figure {
  stats::Description description;
  double value;
};

// Another proxy that went with no clean stop, and has not come back.
struct LostProxy {
  std::time_t time;
  bool is_member;  // of a fleet
};
using LostProxies = std::map<std::string, LostProxy>;

struct BackendFigures {
  std::string name;
  std::string address;
  std::string zone;
  control::State state;
  std::string last_error;
  std::string version;
  std::vector<control::Fallback> fallbacks;
  std::vector<Figure> figures;
  std::vector<Figure> failures;
  std::array<uint64_t, stats::kLatencyBuckets> latency;
  double latency_sum_seconds;
  std::time_t last_error_time;
  std::time_t last_restart_time;
  std::vector<Figure> refusals;
  std::vector<Figure> own_figures;  // of the server, if it has given any
  std::string why_needed;
};

struct PoolFigures {
  std::string name;
  std::shared_ptr<control::Shares> shares;
  std::vector<Figure> figures;
  std::vector<BackendFigures> backends;
  std::vector<BackendFigures> leaving;
  std::string mirror;  // its pool, if it has one
  std::vector<Figure> mirror_figures;
  std::vector<control::PeerStatus> peers;
  control::MoveStatus move;
  std::string backlog_trouble;
};

struct Figures {
  std::vector<Figure> proxy;
  std::vector<Figure> commands;
  std::vector<Figure> misses;
  stats::Prefixes::List prefixes;
  std::vector<PoolFigures> pools;
  std::map<std::string, std::vector<Figure>> users;
  std::string reload_error;
  control::ConfigPtr config;
  std::deque<control::Events::Event> events;  // the newest first
  std::chrono::duration<double> clock;        // monotonic
  std::vector<Figure> recent;
  LostProxies lost_proxies;
  std::string fleet_trouble;
};

// On the control thread.
Figures gather(const Sources& sources, const Watch& watch);
// The one figure that is too slow for a loop.
void add_shares(Figures& figures);

}  // namespace ketamux::admin
