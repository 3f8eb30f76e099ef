// Gives the workers their views: the planner's last, with what follows from the notices. A new ring is published only
// when the other proxies have heard of it.
#pragma once

#include "proxy/base/offloader.h"
#include "proxy/control/pools.h"

namespace ketamux::control {

class Publisher {
 public:
  // By the pool's index; nothing for one that is unchanged.
  using Descriptions = std::vector<std::optional<Description>>;

  Publisher(Pools& pools, base::Offloader& offloader)
      : pools_(pools),
        offloader_(offloader),
        has_news_(pools.loop(), pools.context().notices_changed),
        has_switched_(pools.loop()) {}

  // The pools must have their first view. `on_config` is called just before a view with another is published.
  void start(std::function<void(const conf::Config&)> on_config);
  // Ends when the workers have adopted it, and mostly when it has its floors too.
  // False if it `is_dispensable`, and another proxy's ring or a server's restart has overtaken it.
  base::Task<bool> enact(pool::View view, Descriptions descriptions, bool is_dispensable);
  // Until every pool has its permit, or no server of it answers.
  base::Task<> wait_until_serving();
  // The last that was enacted.
  [[nodiscard]] const pool::View& planned() const { return planned_; }
  // Takes this process's notices back, once the workers have ended.
  base::Task<> withdraw();

  [[nodiscard]] base::MemoryPool& memory() const { return pools_.memory(); }

 private:
  using Keepers = std::vector<std::shared_ptr<PoolNotices>>;
  using Ended = std::vector<std::pair<std::shared_ptr<PoolNotices>, Monitors>>;

  base::Task<> run();
  [[nodiscard]] Keepers keepers_of(const pool::View& view) const;
  [[nodiscard]] Ended pools_not_among(const Keepers& keepers) const;
  [[nodiscard]] bool may_switch() const;
  bool drop_if_overtaken();
  base::Task<bool> translate(const pool::View& view, const Keepers& keepers);
  void switch_view(const Keepers& keepers);
  void publish(const Keepers& keepers, bool is_new);
  base::Task<> retire(std::shared_ptr<PoolNotices> notices, Monitors monitors);
  base::Task<> wait_until(const std::function<bool()>& holds, net::Duration longest);

  Pools& pools_;
  base::Offloader& offloader_;
  std::function<void(const conf::Config&)> on_config_;
  pool::View planned_;  // without standings
  std::optional<pool::View> next_;
  bool is_next_dispensable_ = false;
  bool was_next_dropped_ = false;
  base::Broadcast::Listener has_news_;
  base::Signal has_switched_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::control
