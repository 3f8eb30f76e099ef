// Makes a process's views from its file, its probes and the notices. A member of a fleet runs one too, and gives it the
// fleet's layout in place of its file's.
#pragma once

#include "proxy/control/proposer.h"
#include "proxy/control/view_source.h"

namespace ketamux::control {

class Standalone final : public ViewSource {
 public:
  // `where_moved` may overrule this process's own lookups.
  Standalone(Pools& pools, Offloaders offloaders, ConfigPtr config, const Inheritance& inheritance,
             PoolServers::WhereMoved where_moved = own_lookup);

  static std::vector<net::Endpoint> own_lookup(const Monitor& monitor) {
    return monitor.has_moved() ? monitor.name_leads_to() : std::vector<net::Endpoint>();
  }

  // Before start().
  void begin_with(ConfigPtr config) { first_ = std::move(config); }
  // Also before start(): the floors of a fleet's view of format 1.
  void import(const pool::View& view);
  void change_to(ConfigPtr config, Proposer::Done done) { proposer_.reconfigure(std::move(config), std::move(done)); }
  void start(Done started) override;
  void reconfigure(ConfigPtr config, std::string occasion, Done done) override;
  void set_drained(const std::string& pool, const std::string& backend, bool drained, Outcome outcome) override;
  void leave(Done done) override;
  SavedState state() override { return state_of(pools_, history_); }

  [[nodiscard]] base::MemoryPool& memory() const { return pools_.memory(); }

 private:
  base::Task<> finish_start(Done started);
  base::Task<> withdraw(Done done);

  Pools& pools_;
  ConfigPtr first_;  // if the first view is not of it
  const bool is_takeover_;
  ConfigHistory history_;
  Publisher publisher_;
  Planner planner_;
  Proposer proposer_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::control
