// The listeners and backends that a proxy has had, which tell whether a pool may have missed writes.
#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "conf/config.h"

namespace ketamux::control {

struct ConfigHistory {
  void add(const conf::Config& config) {
    for (auto& entry : stripping_routes) entry.second.clear();
    for (const conf::Route& route : config.routes) {
      if (route.strip != 0) stripping_routes[route.prefix] = lead_of(config, route);
    }
    for (const conf::Address& address : config.listen) listeners[address.text()] = "";
    for (const conf::Pool& pool : config.pools) {
      for (const conf::Address& address : pool.listen) listeners[address.text()] = pool.name;
      for (const conf::Backend& backend : pool.backends) backends.insert(backend.address.text());
    }
  }

  // One, or a stripping route, that led elsewhere before, so that the pool has missed the writes of its clients.
  [[nodiscard]] bool gains_a_listener(const conf::Config& next, size_t pool) const {
    const std::string& name = next.pools[pool].name;
    const auto led_elsewhere = [&](const conf::Address& address, const std::string& owner) {
      const auto known = listeners.find(address.text());
      return known != listeners.end() && known->second != owner && known->second != name;
    };
    const auto is_redirected = [&](const conf::Route& route) {
      const auto known = stripping_routes.find(route.prefix);
      return route.pool == pool && route.strip != 0 && known != stripping_routes.end() &&
             known->second != lead_of(next, route);
    };
    return std::ranges::any_of(next.routes, is_redirected) ||
           std::ranges::any_of(next.pools[pool].listen,
                               [&](const auto& address) { return led_elsewhere(address, name); }) ||
           (is_routed_to(next, pool) &&
            std::ranges::any_of(next.listen, [&](const auto& address) { return led_elsewhere(address, ""); }));
  }

  // A new pool that shares nothing with the past keeps what its servers hold, as at the start.
  [[nodiscard]] bool has_missed_nothing(const conf::Config& next, size_t pool) const {
    const auto is_known_listener = [this](const conf::Address& address) { return listeners.contains(address.text()); };
    const auto is_known_backend = [this](const conf::Backend& each) { return backends.contains(each.address.text()); };
    return !is_routed_to(next, pool) && std::ranges::none_of(next.pools[pool].listen, is_known_listener) &&
           std::ranges::none_of(next.pools[pool].backends, is_known_backend);
  }

  std::map<std::string, std::string> listeners;         // each with its latest pool, which is empty for the routes
  std::set<std::string> backends;                       // their addresses
  std::map<std::string, std::string> stripping_routes;  // by prefix: where it leads, or nothing if it is gone

 private:
  static std::string lead_of(const conf::Config& config, const conf::Route& route) {
    return std::to_string(route.strip) + ' ' + config.pools[route.pool].name;
  }
  static bool is_routed_to(const conf::Config& config, size_t pool) {
    return std::ranges::any_of(config.routes,
                               [pool](const auto& each) { return each.pool == pool && each.strip == 0; });
  }
};

}  // namespace ketamux::control
