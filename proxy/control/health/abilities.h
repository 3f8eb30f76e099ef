// What one server can do, as far as it has said, and what the proxy does where it cannot.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/protocol/server_version.h"
#include "proxy/protocol/stats_reply.h"

namespace ketamux::control {

struct Fallback {
  std::string_view cause;
  std::string_view remedy;

  bool operator==(const Fallback&) const = default;
};

struct Abilities {
  // From the reply to `version`. Until its stats say otherwise, the server counts as a proxy.
  explicit Abilities(std::string_view text);

  // Other proxies may close the connection on `stats`, and their figures would say nothing of their servers.
  [[nodiscard]] bool may_be_memcached() const;
  void learn(const protocol::StatsReply& stats, const protocol::StatsReply& settings);

  // Whether its items are numbered by one counter, which a floor can rest on.
  [[nodiscard]] bool has_counter() const { return !is_proxy && has_cas && !renumbers_on_reads; }
  [[nodiscard]] bool can_keep_board() const { return !is_proxy && has_cas; }
  [[nodiscard]] std::vector<Fallback> fallbacks() const;

  bool operator==(const Abilities&) const = default;

  std::string version_text;
  protocol::ServerVersion version;
  bool is_proxy = true;
  bool has_cas = true;
  bool can_flush = true;
  bool evicts = true;
  bool keeps_items_through_restart = false;
  bool renumbers_on_reads = false;  // old extstore; no tally of its stats is sure to show that in time
  bool is_balanced = false;         // other connections to its address reach other processes
  bool refuses_marker = false;      // it had no room for the item by which the counter is read
  bool refuses_board = false;       // it had no room for the notices, or its board is of a newer release
};

}  // namespace ketamux::control
