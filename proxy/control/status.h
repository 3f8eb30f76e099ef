// A pool as the admin port shows it. The values own their data, so another thread may format them.
#pragma once

#include <mutex>

#include "proxy/control/views/report.h"
#include "proxy/pool/view/server.h"

namespace ketamux::control {

// Each member's part of a ring. For a large one that is too slow for a loop, so it is worked out by the first who asks.
class Shares {
 public:
  explicit Shares(ring::Ring ring) : ring_(std::move(ring)) {}

  const std::vector<double>& get() {
    std::call_once(once_, [this] { shares_ = ring_.shares(); });
    return shares_;
  }

 private:
  ring::Ring ring_;
  std::once_flag once_;
  std::vector<double> shares_;
};

// It is up exactly while the workers route to it.
struct BackendStatus {
  conf::Backend backend;
  std::shared_ptr<const pool::Server> server;
  State state;
  std::optional<Abilities> abilities;
  std::vector<Fallback> fallbacks;
  uint64_t ejections;
  uint64_t restarts;
  std::time_t last_restart_time;  // while it was not drained, or 0
  net::Duration refill_left;
  std::string last_error;
  std::time_t last_error_time;
  std::string why_needed;  // empty if it is safe to stop
};

// Another proxy with the same cache.
struct PeerStatus {
  std::string name;
  std::string_view state;       // starting, serving, silent or stopped
  std::string_view difference;  // empty if it agrees
  double contested_share = 0;
};

// The copier's work, as that of all proxies. When it has ended, the totals stay until it next runs.
struct MoveStatus {
  bool is_moving = false;
  uint64_t items = 0;  // copied
  uint64_t bytes = 0;
  uint64_t items_checked = 0;  // with those that needed no copy
  uint64_t servers_left = 0;
  // These three are estimates.
  uint64_t items_left = 0;
  uint64_t bytes_left = 0;
  double seconds_left = 0;
  std::string obstacle;                            // why it waits
  std::map<std::string, std::string> left_behind;  // by backend: why its idle items move only when they are read
};

struct PoolStatus {
  std::string name;
  size_t replicas;
  std::vector<BackendStatus> backends;
  std::shared_ptr<Shares> shares;      // of those
  std::vector<BackendStatus> leaving;  // removed, and sources until the warm-up ends
  net::Duration warm_up_left;
  uint64_t warm_up_copies;
  std::vector<PeerStatus> peers;
  double contested_share;
  bool has_lease;
  bool is_settling;
  MoveStatus move;
  bool has_all_copies;
};

}  // namespace ketamux::control
