// A pool as one config has it: its settings, its layout, and the server behind each of its backends.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "proxy/control/health/monitor.h"

namespace ketamux::control {

using ConfigPtr = std::shared_ptr<const conf::Config>;

struct PoolServers {
  using WhereMoved = std::function<std::vector<net::Endpoint>(const Monitor&)>;

  // Gives each backend the monitor of `known` that still fits, or else a new one. Returns the new ones, not started.
  // `where_moved` gives the endpoints to which a known server's name leads now, or none if it has not moved.
  Monitors find_members(MonitorContext& context, const Monitors& known, const WhereMoved& where_moved) {
    // A monitor goes with its server, not with the backend's name: the journal and the floors are about what it holds.
    std::unordered_map<std::string, std::shared_ptr<Monitor>> by_address;
    const std::shared_ptr<Poster> poster = context.poster_for(settings());  // another after a change of cache_name
    for (const auto& monitor : known) {
      if (&monitor->poster() == poster.get() && monitor->board().is_recognised())
        by_address[monitor->backend().address.text()] = monitor;
    }
    Monitors made;
    for (const conf::Backend& backend : settings().backends) {
      std::shared_ptr<Monitor> monitor = by_address[backend.address.text()];
      const auto endpoints = monitor ? where_moved(*monitor) : std::vector<net::Endpoint>();
      if (!monitor || !endpoints.empty()) {
        monitor = made.emplace_back(
            std::make_shared<Monitor>(context, context.next_id(), *config, settings(), backend, endpoints));
        // A fleet has chosen it, and this member's own resolver has no more say than any other.
        if (config->fleet && !endpoints.empty()) monitor->pin(endpoints.front());
      }
      members.push_back(std::move(monitor));
    }
    return made;
  }

  [[nodiscard]] const conf::Pool& settings() const { return config->pools[index]; }

  // Null if no backend has that name.
  [[nodiscard]] Monitor* find(std::string_view name) const {
    const std::vector<conf::Backend>& backends = settings().backends;
    const auto found = std::ranges::find(backends, name, &conf::Backend::name);
    return found == backends.end() ? nullptr : members[found - backends.begin()].get();
  }

  ConfigPtr config;
  size_t index;  // among its pools
  pool::LayoutPtr layout;
  Monitors members;            // in the order of the backends
  bool distrusts_all = false;  // see PoolReport
};

}  // namespace ketamux::control
