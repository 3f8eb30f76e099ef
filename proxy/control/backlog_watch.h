// Makes sure that no far pool's backlog is lost unnoticed. While one is late, the notices of the pools whose writes it
// holds say so. Whoever ends such a notice has the far pool flushed, since nobody knows the keys any more.
#pragma once

#include <list>

#include "proxy/control/pool_control.h"

namespace ketamux::control {

class BacklogWatch {
 public:
  using List = std::vector<std::shared_ptr<PoolControl>>;

  BacklogWatch(net::Loop& loop, Events& events, const List& pools)
      : loop_(loop), events_(events), pools_(pools), timer_(loop.make_timer([this] { look(false); })) {}

  // After each change of the config.
  void configure(const conf::Config& config);
  // When the process stops, any backlog is late.
  void look(bool is_stopping);

 private:
  struct Far {
    std::shared_ptr<pool::PoolState> state;
    std::set<std::string> names;  // its own, and the addresses of its backends
    std::vector<std::string> sources;
    net::Time late_until = net::Time::min();
    uint64_t losses = 0;
    bool is_announced = false;
    bool is_loss_announced = false;
  };

  // One that a reload has removed. Its backlog passes to the next far pool with its name or one of its backends.
  struct Removed {
    Far far;
    net::Time complete_at;  // writes that were under way add to it until then
    bool is_passed_on = false;
  };

  void pass_on_removed();
  void announce(const std::string& name, Far& far, const freshness::Backlog::Summary& backlog);
  [[nodiscard]] PoolControl& pool_named(const std::string& name) const;

  net::Loop& loop_;
  Events& events_;
  const List& pools_;
  std::map<std::string, Far> far_;
  std::list<Removed> removed_;
  std::unique_ptr<net::Timer> timer_;
};

}  // namespace ketamux::control
