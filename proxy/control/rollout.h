// Makes the views and publishes them, one at a time: wait until every worker has adopted the last, gather the news,
// read the floors that are needed, make the next view, and publish it.
#pragma once

#include "proxy/base/offloader.h"
#include "proxy/control/pool_control.h"

namespace ketamux::control {

class Rollout {
 public:
  using Done = std::function<void()>;
  using PoolList = std::vector<std::shared_ptr<PoolControl>>;
  // The pools of a new config, or of the same with other servers.
  struct Proposal {
    ConfigPtr config;
    std::vector<Membership> pools;
  };

  Rollout(MonitorContext& context, Events& events, base::Offloader& offloader, size_t workers);

  // Publishes the first view, with every member up.
  void publish_first(Proposal proposal);
  void start() { tasks_.start(run()); }
  void on_news() { has_news_.raise(); }
  // Call it again only when the last is in effect.
  void propose(Proposal proposal);
  // Calls back when every worker has adopted a view that follows all that has happened so far.
  void when_in_effect(Done done);

  shared::SnapshotChannel& channel() { return channel_; }
  // Of the published view.
  [[nodiscard]] const ConfigPtr& config() const { return config_; }
  [[nodiscard]] const PoolList& pools() const { return pools_; }
  [[nodiscard]] PoolControl* find(std::string_view name) const;
  [[nodiscard]] base::MemoryPool& memory() const { return context_.thread.memory; }

 private:
  struct Update {
    PoolControl* pool;
    std::shared_ptr<const shared::PoolView> view;  // the last, and then the next
    PoolReport report;
  };
  using Updates = std::vector<Update>;

  base::Task<> run();
  PoolList pools_for(std::vector<Membership> memberships);
  base::Task<> gather_reports(Updates& updates);
  base::Task<> make_views(Updates& updates);
  void publish(ConfigPtr config, PoolList pools);
  void set_warm_up_alarm();

  MonitorContext& context_;
  Events& events_;
  base::Offloader& offloader_;
  base::Alive alive_;
  shared::SnapshotChannel channel_;
  uint64_t view_number_ = 0;
  uint32_t config_number_ = 0;
  ConfigPtr config_;
  PoolList pools_;
  std::shared_ptr<shared::ClearedKeys> cleared_keys_;
  std::optional<Proposal> proposal_;
  std::vector<Done> waiting_;
  base::Signal has_news_;
  std::unique_ptr<net::Timer> warm_up_timer_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::control
