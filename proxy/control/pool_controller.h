// Keeps a pool's ring in step with the health of its backends, and publishes it to the workers.
#pragma once

#include "proxy/control/monitor.h"

namespace ketamux::control {

// A backend as the admin port shows it. The state is the one that the workers route by.
struct BackendStatus {
  const conf::Backend* backend;
  const routing::SharedBackend* shared;
  std::string_view state;
  double share;
  uint64_t ejections;
  std::string last_error;
};

class PoolController {
 public:
  PoolController(net::ThreadContext& thread, net::Resolver& resolver, std::shared_ptr<const conf::Config> config);

  // Calls `started` when every name has been looked up, or after the pool's timeout.
  void start(std::function<void()> started);
  void traffic_failed(size_t backend, const Fault& fault) { monitors_[backend]->traffic_failed(fault); }

  [[nodiscard]] const routing::Board& board() const { return board_; }
  [[nodiscard]] const std::string& name() const { return config_->pool.name; }
  [[nodiscard]] bool is_ready() const;
  std::vector<BackendStatus> status();

 private:
  void report_started();
  void backend_changed(size_t backend);
  void reconcile();
  void announce(const routing::Snapshot& next);
  [[nodiscard]] std::shared_ptr<routing::Snapshot> next_snapshot() const;

  std::shared_ptr<const conf::Config> config_;
  ring::Ring full_ring_;
  std::vector<std::unique_ptr<Monitor>> monitors_;
  std::vector<uint64_t> ejections_;
  std::shared_ptr<const routing::Snapshot> published_;
  std::vector<double> shares_;  // of the published ring, once someone has asked
  routing::Board board_;
  std::unique_ptr<net::Timer> reconcile_timer_;
  std::unique_ptr<net::Timer> start_timer_;
  std::function<void()> when_started_;
};

}  // namespace ketamux::control
