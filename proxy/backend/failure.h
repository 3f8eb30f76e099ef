// Why a request got no reply from a backend, and what each reason means for the client and for the backend's health.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "proxy/stats/counters.h"

namespace ketamux {

enum class Failure : uint8_t {
  no_pool,
  no_backend,
  backend_down,
  unresolved,
  connect_failed,
  connection_lost,
  timeout,
  bad_reply,
  out_of_descriptors,
  value_too_large,
  in_doubt,
  out_of_memory,
  refused,
  unsupported,
  busy,
  lease_lapsed,
  tls_failed,
  unauthenticated,
  own_key,
  restarted,  // the request was not sent, since it was meant for an earlier process
  disputed,
};

struct FailureMeaning {
  std::string_view name;    // in stats and metrics
  std::string_view reason;  // follows SERVER_ERROR
  bool blames_backend;
};

constexpr auto kFailures = std::to_array<FailureMeaning>({
    {"no_pool", "no pool for this key", false},
    {"no_backend", "no backend is up", false},
    {"backend_down", "backend is down", false},
    {"unresolved", "backend address not resolved", false},  // the probe reports it
    {"connect_failed", "cannot connect to backend", true},
    {"connection_lost", "backend connection lost", true},
    {"timeout", "backend timeout", true},
    {"bad_reply", "bad reply from backend", true},
    {"out_of_descriptors", "proxy is out of file descriptors", false},
    {"value_too_large", "value is over limits.value_size", false},
    {"in_doubt", "an earlier write is unconfirmed", false},
    {"out_of_memory", "proxy is out of memory", false},
    {"refused", "backend refused the proxy's own command", false},
    {"unsupported", "backend's memcached is too old for this command", false},
    {"busy", "key is busy", false},
    {"lease_lapsed", "proxy was out of touch with its backends", false},
    {"tls_failed", "no TLS with backend", true},
    {"unauthenticated", "cannot log in to backend", true},
    {"own_key", "key is one of the proxy's own", false},
    {"restarted", "backend has restarted", false},
    {"disputed", "proxies disagree on this key's backend", false},
});

constexpr FailureMeaning meaning_of(Failure failure) { return kFailures[static_cast<size_t>(failure)]; }

// Follows the reason where `on_failure` is `rehash`, and the request had a key.
constexpr std::string_view outlook_with_rehash(Failure failure) {
  return failure == Failure::backend_down ? "; once it is ejected, a retry goes to another" : "";
}

// Of a read that ends in it.
constexpr stats::Miss miss_by(Failure failure) {
  using enum Failure;
  if (failure == in_doubt) return stats::Miss::in_doubt;
  if (failure == disputed) return stats::Miss::contested;
  const bool is_out = failure == no_backend || failure == backend_down || failure == unresolved || failure == restarted;
  return is_out || meaning_of(failure).blames_backend ? stats::Miss::backend_down : stats::Miss::proxy;
}

// A failure of a whole connection, with what an operator would want to know.
struct Fault {
  Failure failure;
  std::string detail;
  // From when the backend last did its part, to when that was given up. Faults that overlap are one incident.
  std::chrono::steady_clock::time_point began;
  std::chrono::steady_clock::time_point ended;

  [[nodiscard]] std::string text() const {
    return std::string(meaning_of(failure).reason) + (detail.empty() ? "" : ": " + detail);
  }
};

}  // namespace ketamux
