// Prepares each change of config or of servers, and hands it to the planner when its rings are built and its new
// servers are ready. Failures are dealt with meanwhile as ever.
#pragma once

#include "proxy/control/config_history.h"
#include "proxy/control/planner.h"

namespace ketamux::control {

class Proposer {
 public:
  // Gets what has changed, for the log, or nothing if there was no new config.
  using Done = std::function<void(const std::string& summary)>;

  Proposer(Pools& pools, Planner& planner, base::Offloader& ring_builder, const ConfigHistory& history,
           PoolServers::WhereMoved where_moved);

  // It first waits a moment until each server is known to be ready or not. Then it starts the planner.
  void start() { tasks_.start(run()); }
  // Calls back when the config is in effect. With none, it only waits for the start.
  void reconfigure(ConfigPtr config, Done done);

  [[nodiscard]] base::MemoryPool& memory() const { return pools_.memory(); }

 private:
  base::Task<> run();
  base::Task<> offer_sources(ConfigPtr config);
  base::Task<std::string> change_to(ConfigPtr next);
  base::Task<std::string> build_layouts(Planner::Proposal& proposal);
  base::Task<> wait_until_decided(const Monitors& monitors, net::Time deadline);
  base::Task<> take_effect();
  [[nodiscard]] bool has_a_name_moved() const;

  Pools& pools_;
  Planner& planner_;
  base::Offloader& ring_builder_;
  const ConfigHistory& history_;
  PoolServers::WhereMoved where_moved_;
  base::Broadcast::Listener has_news_;
  ConfigPtr wanted_;
  bool has_offered_sources_ = false;
  std::vector<Done> waiting_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::control
