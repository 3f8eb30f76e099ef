// The view source of a proxy that is in no fleet. Its consensus is its own workers.
#pragma once

#include "proxy/control/proposer.h"
#include "proxy/control/view_source.h"

namespace ketamux::control {

class Standalone final : public ViewSource, private Consensus {
 public:
  Standalone(Pools& pools, Offloaders offloaders, ConfigPtr config, const Inheritance& inheritance);

  void start(Done started) override;
  void reconfigure(ConfigPtr config, std::string occasion, Done done) override;
  void set_drained(const std::string& pool, const std::string& backend, bool drained, Outcome outcome) override;
  void leave(Done done) override { done(); }
  SavedState state() override { return state_of(pools_, history_); }

  [[nodiscard]] base::MemoryPool& memory() const { return pools_.memory(); }

 private:
  base::Task<> wait_until_adopted() override { return pools_.wait_until_adopted(); }
  bool take_news() override { return false; }
  void judge(const std::string& /*pool*/, const Monitor& /*monitor*/, ServerReport& /*report*/) override {}
  std::vector<net::Endpoint> where_moved(const Monitor& monitor) override;
  base::Task<> enact(pool::View view) override;

  Pools& pools_;
  ConfigPtr file_;  // if the first view is an inherited one
  ConfigHistory history_;
  Planner planner_;
  Proposer proposer_;
};

}  // namespace ketamux::control
