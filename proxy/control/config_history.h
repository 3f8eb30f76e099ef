// The listeners and backends that a proxy has had, which tell whether a pool may have missed writes.
#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "conf/config.h"

namespace ketamux::control {

struct ConfigHistory {
  void add(const conf::Config& config) {
    for (const conf::Address& address : config.listen) listeners[address.text()] = "";
    for (const conf::Pool& pool : config.pools) {
      for (const conf::Address& address : pool.listen) listeners[address.text()] = pool.name;
      for (const conf::Backend& backend : pool.backends) backends.insert(backend.address.text());
    }
  }

  // One that led elsewhere before, so that the pool has missed the writes of its clients.
  [[nodiscard]] bool gains_a_listener(const conf::Config& next, size_t pool) const {
    const std::string& name = next.pools[pool].name;
    const auto led_elsewhere = [&](const conf::Address& address, const std::string& owner) {
      const auto known = listeners.find(address.text());
      return known != listeners.end() && known->second != owner && known->second != name;
    };
    return std::ranges::any_of(next.pools[pool].listen,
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

  std::map<std::string, std::string> listeners;  // each with its latest pool, which is empty for the routes
  std::set<std::string> backends;                // their addresses

 private:
  static bool is_routed_to(const conf::Config& config, size_t pool) {
    return std::ranges::count(config.routes, pool, &conf::Route::pool) != 0;
  }
};

}  // namespace ketamux::control
