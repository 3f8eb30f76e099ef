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
  uint64_t ejections;
  uint64_t restarts;
  net::Duration refill_left;
  std::string last_error;
  std::time_t last_error_time;
  bool is_safe_to_stop = false;
};

// Another proxy with the same cache.
struct PeerStatus {
  std::string name;
  std::string_view state;       // starting, serving, silent or stopped
  std::string_view difference;  // empty if it agrees
  double contested_share = 0;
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
};

}  // namespace ketamux::control
