// Keeps a pool's ring in step with its config and the state of its backends, and publishes it to the workers.
//
// One change at a time: wait until every worker is on the present ring, read the floors, publish the next.
#pragma once

#include "proxy/control/events.h"
#include "proxy/control/floor_survey.h"
#include "proxy/control/removed_servers.h"
#include "proxy/control/warm_up.h"
#include "proxy/routing/directory.h"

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

struct PoolStatus {
  const conf::Pool* pool;
  std::vector<BackendStatus> backends;
  std::vector<BackendStatus> leaving;  // removed, and sources until the warm-up ends
  net::Duration warm_up_left;
};

// What all pools share.
struct PoolContext {
  net::ThreadContext& thread;
  net::Resolver& resolver;
  Events& events;
  routing::Bell& bell;
  RemovedServers& removed;
  std::shared_ptr<freshness::JournalBudget> budget;
};

class PoolController {
 public:
  using Done = std::function<void()>;
  using ConfigPtr = std::shared_ptr<const conf::Config>;

  PoolController(const PoolContext& context, const ConfigPtr& config, size_t pool);

  // Calls `started` when every name has been looked up, or after the pool's timeout. What the `suspect` addresses hold
  // counts as absent.
  void start(const std::vector<std::string>& suspect, Done started);
  // Each calls `done` when the workers route accordingly.
  void reconfigure(ConfigPtr config, const freshness::Scope& scope, Done done);
  void set_drained(const std::string& backend, bool drained, Done done);
  // All that the pool holds is to count as absent.
  void distrust_all();
  // Call it before the pool is removed. Every `done` that is owed is called.
  void retire();

  [[nodiscard]] const std::shared_ptr<routing::SharedPool>& shared() const { return shared_; }
  [[nodiscard]] const Roster& roster() const { return roster_; }
  [[nodiscard]] const std::string& name() const { return roster_.pool->name; }
  [[nodiscard]] bool is_ready() const;
  PoolStatus status();
  // The addresses of the backends that hold stale values of which only this process knows.
  [[nodiscard]] std::vector<std::string> suspect_backends() const;

 private:
  void note_change(Monitor& monitor);
  void reconcile_soon() { reconcile_timer_->start({}); }
  void reconcile();
  bool tend(Monitor& monitor);
  [[nodiscard]] bool is_proposal_ready() const;
  void check_floors(Monitor& monitor);
  bool change_ring(const Roster& next);
  void take_up_proposal();
  void tend_warm_up();
  void publish();
  void report_started();
  void release_waiters();
  // The roster's, and then the leaving ones.
  [[nodiscard]] Monitors all_monitors() const;

  Events& events_;
  RemovedServers& removed_;
  std::vector<std::weak_ptr<Monitor>> changed_;
  MonitorContext context_;
  freshness::History history_;
  Roster roster_;
  std::optional<Roster> proposal_;  // waits for its new servers' floors
  net::Time proposal_deadline_;
  WarmUp warm_up_;
  bool must_publish_ = true;
  std::optional<FloorSurvey> survey_;
  std::shared_ptr<const routing::Snapshot> published_;
  std::vector<double> shares_;  // of the published ring, once someone has asked
  std::vector<Done> waiting_;
  Done when_started_;
  std::shared_ptr<net::Timer> reconcile_timer_;
  std::unique_ptr<net::Timer> proposal_timer_;
  std::unique_ptr<net::Timer> start_timer_;
  std::unique_ptr<net::Timer> warm_up_timer_;
  std::shared_ptr<routing::SharedPool> shared_;
};

}  // namespace ketamux::control
