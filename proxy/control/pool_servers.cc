#include "proxy/control/pool_servers.h"

#include <algorithm>
#include <unordered_map>

namespace ketamux::control {

Monitors PoolServers::find_members(MonitorContext& context, const Monitors& known, const WhereMoved& where_moved) {
  // A monitor goes with its server, not with the backend's name: the journal and the floors are about what it holds.
  std::unordered_map<std::string, std::shared_ptr<Monitor>> by_address;
  for (const auto& monitor : known) by_address[monitor->backend().address.text()] = monitor;
  Monitors made;
  for (const conf::Backend& backend : settings().backends) {
    std::shared_ptr<Monitor> monitor = by_address[backend.address.text()];
    const auto endpoints = monitor ? where_moved(*monitor) : std::vector<net::Endpoint>();
    if (!monitor || !endpoints.empty()) {
      monitor = made.emplace_back(
          std::make_shared<Monitor>(context, context.next_id(), *config, settings(), backend, endpoints));
      // The leader's own resolver has no more say than any other.
      if (context.is_in_fleet && !endpoints.empty()) monitor->pin(endpoints.front());
    }
    members.push_back(std::move(monitor));
  }
  return made;
}

Monitor* PoolServers::find(std::string_view name) const {
  const std::vector<conf::Backend>& backends = settings().backends;
  const auto found = std::ranges::find(backends, name, &conf::Backend::name);
  return found == backends.end() ? nullptr : members[found - backends.begin()].get();
}

}  // namespace ketamux::control
