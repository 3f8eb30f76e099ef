// The view that this process routes by: its pools, their monitors, and the channel to the workers. Who makes the views
// is the ViewSource's matter.
#pragma once

#include "proxy/control/pool_control.h"

namespace ketamux::control {

class Pools {
 public:
  using List = std::vector<std::shared_ptr<PoolControl>>;

  // `seed` is drawn at random. It is of no use before the first publish().
  Pools(net::ThreadContext& thread, net::Resolver& resolver, Events& events, const conf::Config& config, uint64_t seed);

  // Every worker must have adopted the last view.
  void publish(pool::View view);
  // Calls `listener` just before each later view reaches the workers.
  void on_publishing(std::function<void()> listener) { on_publishing_ = std::move(listener); }
  base::Task<> wait_until_adopted();

  [[nodiscard]] const pool::View& view() const { return view_; }
  [[nodiscard]] const conf::Config& config() const { return *view_.config; }
  // In the config's order.
  [[nodiscard]] const List& all() const { return pools_; }
  // Each gives null if there is none. The monitors include those of the view that a bridge leads to.
  [[nodiscard]] PoolControl* find(std::string_view name) const;
  [[nodiscard]] Monitor* monitor(pool::ServerId id) const;
  [[nodiscard]] Monitors monitors() const;

  pool::SnapshotChannel& channel() { return channel_; }
  [[nodiscard]] freshness::ClearedKeys* cleared_keys() const { return cleared_keys_.get(); }
  backend::Permit& permit() { return permit_; }
  MonitorContext& context() { return context_; }
  Events& events() { return events_; }
  [[nodiscard]] net::Loop& loop() const { return context_.thread.loop; }
  [[nodiscard]] base::MemoryPool& memory() const { return context_.thread.memory; }

 private:
  void take_pools();
  void publish_snapshot(const conf::Config* config_before);

  MonitorContext context_;
  Events& events_;
  base::Alive alive_;
  backend::Permit permit_;
  pool::SnapshotChannel channel_;
  uint64_t number_ = 0;
  uint32_t config_number_ = 0;
  pool::View view_;
  List pools_;
  Monitors awaited_;  // of the view that a bridge leads to
  std::shared_ptr<freshness::ClearedKeys> cleared_keys_;
  std::function<void()> on_publishing_;
};

}  // namespace ketamux::control
