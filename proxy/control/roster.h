// A pool's config with the servers and the layout that go with it.
#pragma once

#include "proxy/control/monitor.h"

namespace ketamux::control {

using Monitors = std::vector<std::shared_ptr<Monitor>>;

struct Roster {
  // Gives each backend the monitor of `known` that still fits, or else a new one that is not yet started.
  void fill(MonitorContext& context, const Monitors& known);

  [[nodiscard]] Monitor* find(std::string_view name) const;
  [[nodiscard]] size_t index_of(const Monitor& monitor) const;
  // Who is on the ring.
  [[nodiscard]] ring::LiveSet live() const;

  std::shared_ptr<const conf::Config> config;
  const conf::Pool* pool;
  freshness::History::LayoutPtr layout;
  freshness::History::ScopePtr scope;
  Monitors monitors;
};

}  // namespace ketamux::control
