// The listeners and backends that a proxy has had, which tell whether a pool may have missed writes.
#pragma once

#include <map>
#include <set>

#include "conf/config.h"

namespace ketamux::control {

struct ConfigHistory {
  void add(const conf::Config& config);
  // One that led elsewhere before, so that the pool has missed the writes of its clients.
  [[nodiscard]] bool gains_a_listener(const conf::Config& next, size_t pool) const;
  // A new pool that shares nothing with the past keeps what its servers hold, as at the start.
  [[nodiscard]] bool has_missed_nothing(const conf::Config& next, size_t pool) const;

  std::map<std::string, std::string> listeners;  // each with its latest pool, which is empty for the routes
  std::set<std::string> backends;                // their addresses
};

}  // namespace ketamux::control
