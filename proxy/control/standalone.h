// The view source of a proxy that is in no fleet. Its consensus is its own workers.
#pragma once

#include "proxy/control/proposer.h"
#include "proxy/control/view_source.h"

namespace ketamux::control {

class Standalone final : public ViewSource, private Consensus {
 public:
  Standalone(Pools& pools, Offloaders offloaders, ConfigPtr config, const Inheritance& inheritance);

  // While there is a predecessor, both must route alike. So the view stands, and this calls back at once.
  void start(Done started) override;
  void on_predecessor_gone();
  void reconfigure(ConfigPtr config, std::string occasion, Done done) override;
  void set_drained(const std::string& pool, const std::string& backend, bool drained, Outcome outcome) override;
  void leave(Done done) override { done(); }
  SavedState state() override;

  // For a successor: calls back when the view stands still, which it does until go_on().
  void stand_still(Done done);
  void go_on();

  [[nodiscard]] base::MemoryPool& memory() const { return pools_.memory(); }

 private:
  base::Task<> wait_until_adopted() override { return pools_.wait_until_adopted(); }
  bool take_news() override { return false; }
  void judge(const std::string& /*pool*/, const Monitor& /*monitor*/, ServerReport& /*report*/) override {}
  std::vector<net::Endpoint> where_moved(const Monitor& monitor) override;
  base::Task<> enact(pool::View view) override;

  void begin_planning();

  Pools& pools_;
  ConfigPtr file_;  // if the first view is an inherited one
  ConfigHistory history_;
  Planner planner_;
  Proposer proposer_;
};

}  // namespace ketamux::control
