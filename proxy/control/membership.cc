#include "proxy/control/membership.h"

#include <algorithm>
#include <unordered_map>

namespace ketamux::control {

Monitors Membership::find_members(MonitorContext& context, const Monitors& known) {
  // A monitor goes with its server, not with the backend's name: the journal and the floors are about what it holds.
  std::unordered_map<std::string, std::shared_ptr<Monitor>> by_address;
  for (const auto& monitor : known) by_address[monitor->backend().address.text()] = monitor;
  Monitors made;
  for (const conf::Backend& backend : settings().backends) {
    std::shared_ptr<Monitor> monitor = by_address[backend.address.text()];
    if (!monitor || monitor->has_moved()) {
      auto endpoints = monitor ? monitor->name_leads_to() : std::vector<net::Endpoint>();
      monitor =
          made.emplace_back(std::make_shared<Monitor>(context, *config, settings(), backend, std::move(endpoints)));
    }
    members.push_back(std::move(monitor));
  }
  return made;
}

Monitor* Membership::find(std::string_view name) const {
  const std::vector<conf::Backend>& backends = settings().backends;
  const auto found = std::ranges::find(backends, name, &conf::Backend::name);
  return found == backends.end() ? nullptr : members[found - backends.begin()].get();
}

}  // namespace ketamux::control
