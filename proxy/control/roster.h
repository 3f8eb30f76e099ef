// A config with the servers and the layout that go with it.
#pragma once

#include "proxy/control/monitor.h"

namespace ketamux::control {

struct Roster {
  // The roster for `config`, with every monitor of `earlier` rosters that still fits. A new one is not yet started.
  static Roster make(std::shared_ptr<const conf::Config> config, freshness::History::LayoutPtr layout,
                     MonitorContext& context, std::initializer_list<const Roster*> earlier);

  [[nodiscard]] Monitor* find(std::string_view name) const;
  [[nodiscard]] size_t index_of(const Monitor& monitor) const;
  // Who is on the ring.
  [[nodiscard]] ring::LiveSet live() const;
  [[nodiscard]] std::vector<routing::Snapshot::Backend> backends() const;

  std::shared_ptr<const conf::Config> config;
  freshness::History::LayoutPtr layout;
  std::vector<std::shared_ptr<Monitor>> monitors;
};

}  // namespace ketamux::control
