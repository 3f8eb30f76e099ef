#include "proxy/control/roster.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace ketamux::control {

Roster Roster::make(std::shared_ptr<const conf::Config> config, freshness::History::LayoutPtr layout,
                    MonitorContext& context, std::initializer_list<const Roster*> earlier) {
  // A monitor goes with its server, not its name: the journal and the floors are about what that server holds.
  std::unordered_map<std::string, std::shared_ptr<Monitor>> by_address;
  std::unordered_set<std::string_view> drained;
  for (const Roster* roster : earlier) {
    for (const auto& monitor : roster->monitors) {
      by_address[monitor->backend().address.text()] = monitor;
      if (monitor->state() == State::drained) drained.insert(monitor->backend().name);
    }
  }
  Roster next{std::move(config), std::move(layout), {}};
  for (const conf::Backend& backend : next.config->pool.backends) {
    std::shared_ptr<Monitor> monitor = by_address[backend.address.text()];
    if (!monitor || !monitor->locator().moved_to().empty()) {
      auto endpoints = monitor ? monitor->locator().moved_to() : std::vector<net::Endpoint>();
      monitor = std::make_shared<Monitor>(context, *next.config, backend, std::move(endpoints));
      if (drained.contains(backend.name)) monitor->set_drained(true);
    }
    next.monitors.push_back(std::move(monitor));
  }
  return next;
}

Monitor* Roster::find(std::string_view name) const {
  const auto found = std::ranges::find(config->pool.backends, name, &conf::Backend::name);
  return found == config->pool.backends.end() ? nullptr : monitors[found - config->pool.backends.begin()].get();
}

size_t Roster::index_of(const Monitor& monitor) const {
  return monitor.shown.index < monitors.size() && monitors[monitor.shown.index].get() == &monitor ? monitor.shown.index
                                                                                                  : ring::kNobody;
}

ring::LiveSet Roster::live() const {
  const bool keeps_failed = config->pool.on_failure == conf::OnFailure::fail;
  ring::LiveSet live;
  for (const auto& monitor : monitors) {
    live.push_back(keeps_failed ? monitor->state() != State::drained : monitor->state() == State::up);
  }
  return live;
}

std::vector<routing::Snapshot::Backend> Roster::backends() const {
  std::vector<routing::Snapshot::Backend> all;
  for (const auto& monitor : monitors) {
    all.push_back({monitor->shared(), monitor->locator().endpoint(), monitor->state() == State::up});
  }
  return all;
}

}  // namespace ketamux::control
