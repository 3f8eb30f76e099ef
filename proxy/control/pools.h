// The view that this process routes by: its pools, their monitors, and the channel to the workers. Who makes the views
// is the ViewSource's matter.
#pragma once

#include "proxy/control/backlog_watch.h"

namespace ketamux::control {

class Pools {
 public:
  using List = std::vector<std::shared_ptr<PoolControl>>;

  // It is of no use before the first publish().
  Pools(net::ThreadContext& thread, net::Resolver& resolver, Events& events, const conf::Config& config, Self self);

  // Every worker must have adopted the last view.
  void publish(pool::View view);
  // Calls `listener` just before each later view reaches the workers.
  void on_publishing(std::function<void()> listener) { on_publishing_ = std::move(listener); }
  base::Task<> wait_until_adopted();

  [[nodiscard]] const pool::View& view() const { return view_; }
  [[nodiscard]] const conf::Config& config() const { return *view_.config; }
  // In the config's order.
  [[nodiscard]] const List& all() const { return pools_; }
  // Each gives null if there is none.
  [[nodiscard]] PoolControl* find(std::string_view name) const;
  [[nodiscard]] Monitor* monitor(pool::ServerId id) const;
  [[nodiscard]] Monitors monitors() const;

  pool::SnapshotChannel& channel() { return channel_; }
  [[nodiscard]] freshness::ClearedKeys* cleared_keys() const { return cleared_keys_.get(); }
  // A successor has the state, so this process posts and deletes nothing more.
  void fall_silent();
  void restore_cleared_keys(std::string_view table);
  // It makes them if the pool has none.
  std::shared_ptr<PoolNotices> notices_for(const conf::Pool& settings);
  // A pool of that name would be a new one.
  void forget(const PoolNotices& notices);
  // Those of a pool that is still being prepared too.
  [[nodiscard]] std::vector<std::shared_ptr<PoolNotices>> all_notices() const;
  [[nodiscard]] const Self& self() const { return self_; }
  BacklogWatch& backlog_watch() { return backlog_watch_; }
  MonitorContext& context() { return context_; }
  Events& events() { return events_; }
  [[nodiscard]] net::Loop& loop() const { return context_.thread.loop; }
  [[nodiscard]] base::MemoryPool& memory() const { return context_.thread.memory; }

 private:
  void take_config();
  void take_views();
  void take_pools();
  void publish_snapshot(const conf::Config* config_before);

  const Self self_;
  const bool is_in_fleet_;
  MonitorContext context_;
  std::map<std::pair<std::string, std::string>, std::weak_ptr<PoolNotices>> notices_;  // by name and cache
  Events& events_;
  base::Alive alive_;
  pool::SnapshotChannel channel_;
  uint64_t number_ = 0;
  uint32_t config_number_ = 0;
  size_t bytes_for_config_ = 0;  // without its rings, but with room for those of a reload
  bool is_too_large_ = false;
  pool::View view_;
  List pools_;
  BacklogWatch backlog_watch_{loop(), events_, pools_};
  std::shared_ptr<freshness::ClearedKeys> cleared_keys_;
  std::function<void()> on_publishing_;
};

}  // namespace ketamux::control
