// The view source of a proxy that is in no fleet. Its consensus is its own workers.
#pragma once

#include "conf/changes.h"
#include "proxy/control/proposer.h"
#include "proxy/control/view_source.h"

namespace ketamux::control {

class Standalone final : public ViewSource, private Consensus {
 public:
  Standalone(Pools& pools, Offloaders offloaders, ConfigPtr config, const Inheritance& inheritance)
      : pools_(pools),
        planner_(pools, *this, offloaders.for_views),
        proposer_(pools, planner_, *this, offloaders.for_reloads, &history_) {
    publish_inheritance(pools, config, inheritance);
    if (!inheritance.state) {
      history_.add(*config);
      return;
    }
    history_ = inheritance.state->history;
    file_ = std::move(config);
    planner_.begin_serving();
  }

  void start(Done started) override {
    const bool is_changed = file_ && !conf::describe_changes(pools_.config(), *file_).empty();
    proposer_.reconfigure(std::exchange(file_, nullptr), [this, is_changed, started](const std::string& summary) {
      if (is_changed) pools_.events().add(log::Level::info, "the file has changed since the last process: " + summary);
      started();
    });
    planner_.start();
    proposer_.start();
  }

  void reconfigure(ConfigPtr config, std::string occasion, Done done) override {
    proposer_.reconfigure(std::move(config), [this, occasion, done = std::move(done)](const std::string& summary) {
      pools_.events().add(log::Level::info, occasion + ": " + summary);
      done();
    });
  }

  void set_drained(const std::string& pool, const std::string& backend, bool drained, Outcome outcome) override {
    planner_.set_drained(pool, backend, drained);
    planner_.when_in_effect([outcome = std::move(outcome)] { outcome(""); });
  }

  void leave(Done done) override { done(); }
  SavedState state() override { return state_of(pools_, history_); }

  [[nodiscard]] base::MemoryPool& memory() const { return pools_.memory(); }

 private:
  base::Task<> wait_until_adopted() override { return pools_.wait_until_adopted(); }
  bool take_news() override { return false; }
  void judge(const std::string& /*pool*/, const Monitor& /*monitor*/, ServerReport& /*report*/) override {}

  std::vector<net::Endpoint> where_moved(const Monitor& monitor) override {
    return monitor.has_moved() ? monitor.name_leads_to() : std::vector<net::Endpoint>();
  }

  base::Task<> enact(pool::View view) override {
    if (view.config != pools_.view().config) history_.add(*view.config);
    pools_.publish(std::move(view));
    co_await pools_.wait_until_adopted();
  }

  Pools& pools_;
  ConfigPtr file_;  // if the first view is an inherited one
  ConfigHistory history_;
  Planner planner_;
  Proposer proposer_;
};

}  // namespace ketamux::control
