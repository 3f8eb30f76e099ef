// Keeps a pool's ring in step with its config and the state of its backends, and publishes it to the workers.
//
// One change at a time: wait until every worker is on the present ring, read the floors, publish the next.
#pragma once

#include <list>

#include "proxy/control/events.h"
#include "proxy/control/floor_survey.h"
#include "proxy/control/roster.h"

namespace ketamux::control {

// A backend as the admin port shows it. It is up exactly while the workers route to it.
struct BackendStatus {
  const conf::Backend* backend;
  const routing::SharedBackend* shared;
  State state;
  double share;
  uint64_t ejections;
  std::string last_error;
};

class PoolController {
 public:
  using Done = std::function<void()>;

  PoolController(net::ThreadContext& thread, net::Resolver& resolver, Events& events,
                 std::shared_ptr<const conf::Config> config);

  // Calls `started` when every name has been looked up, or after the pool's timeout. What the `suspect` addresses hold
  // counts as absent.
  void start(const std::vector<std::string>& suspect, Done started);
  // Each calls `done` when the workers route accordingly.
  void reconfigure(std::shared_ptr<const conf::Config> config, Done done);
  void set_drained(const std::string& backend, bool drained, Done done);

  routing::Board& board() { return board_; }
  [[nodiscard]] const Roster& roster() const { return roster_; }
  [[nodiscard]] const std::string& name() const { return roster_.config->pool.name; }
  [[nodiscard]] bool is_ready() const;
  std::vector<BackendStatus> status();
  // The addresses of the backends that hold stale values of which only this process knows.
  [[nodiscard]] std::vector<std::string> suspect_backends() const;

 private:
  void note_change(Monitor& monitor);
  void reconcile_soon() { reconcile_timer_->start({}); }
  void reconcile();
  bool tend(Monitor& monitor);
  [[nodiscard]] bool is_held_by_a_removed_backend(const Monitor& monitor);
  [[nodiscard]] bool is_proposal_ready() const;
  void check_floors(Monitor& monitor);
  bool change_ring(const Roster& next);
  void take_up_proposal();
  void publish();
  void report_started();

  Events& events_;
  std::vector<std::weak_ptr<Monitor>> changed_;
  MonitorContext context_;
  freshness::History history_;
  Roster roster_;
  std::optional<Roster> proposal_;  // waits for its new servers' floors
  net::Time proposal_deadline_;
  std::list<std::pair<net::Endpoint, std::weak_ptr<routing::SharedBackend>>> removed_;
  bool must_publish_ = false;
  std::optional<FloorSurvey> survey_;
  std::shared_ptr<const routing::Snapshot> published_;
  std::vector<double> shares_;  // of the published ring, once someone has asked
  routing::Board board_;
  std::vector<Done> waiting_;
  Done when_started_;
  std::unique_ptr<net::Timer> reconcile_timer_;
  std::unique_ptr<net::Timer> proposal_timer_;
  std::unique_ptr<net::Timer> start_timer_;
};

}  // namespace ketamux::control
