// A pool as one config has it: its settings, its layout, and the server behind each of its backends.
#pragma once

#include "proxy/control/health/monitor.h"

namespace ketamux::control {

using ConfigPtr = std::shared_ptr<const conf::Config>;

struct PoolServers {
  // Gives each backend the monitor of `known` that still fits, or else a new one. Returns the new ones, not started.
  // `where_moved` gives the endpoints to which a known server's name leads now, or none if it has not moved.
  using WhereMoved = std::function<std::vector<net::Endpoint>(const Monitor&)>;
  Monitors find_members(MonitorContext& context, const Monitors& known, const WhereMoved& where_moved);

  [[nodiscard]] const conf::Pool& settings() const { return config->pools[index]; }
  // Null if no backend has that name.
  [[nodiscard]] Monitor* find(std::string_view name) const;

  ConfigPtr config;
  size_t index;  // among its pools
  pool::LayoutPtr layout;
  Monitors members;            // in the order of the backends
  bool distrusts_all = false;  // see PoolReport
};

}  // namespace ketamux::control
