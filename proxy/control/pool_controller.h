// Keeps a pool's ring in step with the state of its backends, and publishes it to the workers.
//
// One change at a time: wait until every worker is on the present ring, read the floors, publish the next.
#pragma once

#include <set>

#include "proxy/control/floor_survey.h"

namespace ketamux::control {

// A backend as the admin port shows it. It is up exactly while the workers route to it.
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

  routing::Board& board() { return board_; }
  [[nodiscard]] const std::string& name() const { return config_->pool.name; }
  [[nodiscard]] bool is_ready() const;
  std::vector<BackendStatus> status();

 private:
  struct Shown {
    State state = State::up;
    uint64_t ejections = 0;
    uint64_t overflows = 0;
  };

  void report_started();
  void reconcile_soon() { reconcile_timer_->start({}); }
  void reconcile();
  void check_floors(size_t backend);
  bool change_ring(const ring::LiveSet& up);
  [[nodiscard]] std::vector<routing::Snapshot::Backend> backends_now() const;
  void publish(std::vector<routing::Snapshot::Backend> backends);
  void announce();

  net::Loop& loop_;
  std::shared_ptr<const conf::Config> config_;
  freshness::History history_;
  bool floors_revised_ = false;
  std::vector<std::unique_ptr<Monitor>> monitors_;
  std::set<size_t> changed_;
  std::optional<FloorSurvey> survey_;
  std::vector<Shown> shown_;
  std::shared_ptr<const routing::Snapshot> published_;
  std::vector<double> shares_;  // of the published ring, once someone has asked
  routing::Board board_;
  std::unique_ptr<net::Timer> reconcile_timer_;
  std::unique_ptr<net::Timer> start_timer_;
  std::function<void()> when_started_;
};

}  // namespace ketamux::control
