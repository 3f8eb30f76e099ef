#include "proxy/control/roster.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace ketamux::control {

void Roster::fill(MonitorContext& context, const Monitors& known) {
  // A monitor goes with its server, not its name: the journal and the floors are about what that server holds.
  std::unordered_map<std::string, std::shared_ptr<Monitor>> by_address;
  std::unordered_set<std::string_view> drained;
  for (const auto& monitor : known) {
    by_address[monitor->backend().address.text()] = monitor;
    if (monitor->state() == State::drained) drained.insert(monitor->backend().name);
  }
  for (const conf::Backend& backend : pool->backends) {
    std::shared_ptr<Monitor> monitor = by_address[backend.address.text()];
    if (!monitor || !monitor->locator().moved_to().empty()) {
      auto endpoints = monitor ? monitor->locator().moved_to() : std::vector<net::Endpoint>();
      monitor = std::make_shared<Monitor>(context, *config, *pool, backend, std::move(endpoints));
      if (drained.contains(backend.name)) monitor->set_drained(true);
    }
    monitors.push_back(std::move(monitor));
  }
}

Monitor* Roster::find(std::string_view name) const {
  const auto found = std::ranges::find(pool->backends, name, &conf::Backend::name);
  return found == pool->backends.end() ? nullptr : monitors[found - pool->backends.begin()].get();
}

size_t Roster::index_of(const Monitor& monitor) const {
  return monitor.shown.index < monitors.size() && monitors[monitor.shown.index].get() == &monitor ? monitor.shown.index
                                                                                                  : ring::kNobody;
}

ring::LiveSet Roster::live() const {
  const bool keeps_failed = pool->on_failure == conf::OnFailure::fail;
  ring::LiveSet live;
  for (const auto& monitor : monitors) {
    live.push_back(keeps_failed ? monitor->state() != State::drained : monitor->state() == State::up);
  }
  return live;
}

}  // namespace ketamux::control
