// Every counter, with its name and meaning. Each thread writes its own copy, and readers add the copies up.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

namespace ketamux::stats {

struct Description {
  std::string_view name;
  std::string_view help;
  bool is_gauge = false;
};

enum class Proxy : uint8_t {
  connections,
  bytes_read,
  bytes_written,
  gets,
  get_hits,
  get_misses,
  sets,
  flushes,
  bad_requests,
  failed_requests,
  refused_values,
  refused_lines,
  refused_clients,
  stalled_clients,
  refetches,
  key_waits,
  hand_over_waits,
  memory_waits,
  expired_waits,
  dropped_requests,
  tls_handshakes,
  tls_resumptions,
  tls_failures,
  logins,
  failed_logins,
  near_hits,
  near_fills,
  near_bytes,
  slow_requests,
  leases,
  lease_waits,
  lease_hits,
  lease_timeouts,
  lease_waiters,
  dropped_fills,
};

constexpr auto describe(Proxy /*table*/) {
  return std::to_array<Description>({
      {"connections", "Client connections accepted"},
      {"bytes_read", "Bytes read from clients"},
      {"bytes_written", "Bytes written to clients"},
      {"gets", "Keys asked for by get, gets, gat, gats and mg"},
      {"get_hits", "Keys found"},
      {"get_misses", "Keys not found"},
      {"sets", "Storage commands"},
      {"flushes", "flush_all commands"},
      {"bad_requests", "Malformed or unknown commands"},
      {"failed_requests", "Requests that no backend answered"},
      {"refused_values", "Values over limits.value_size"},
      {"refused_lines", "Clients closed for a line over the limit"},
      {"refused_clients", "Connections turned away, at limits.clients or for lack of descriptors"},
      {"stalled_clients", "Clients closed for holding memory and making no progress"},
      {"refetches", "Values dropped for lack of room, to be fetched again in their turn"},
      {"key_waits", "Writes that waited for other writes of their key"},
      {"hand_over_waits", "Times that writes waited for all threads to take up a new ring"},
      {"memory_waits", "Times that a client waited for memory"},
      {"expired_waits", "Writes and clients that were given up after one of those waits"},
      {"dropped_requests", "Requests that were not finished because their client had left"},
      {"tls_handshakes", "TLS handshakes that clients completed"},
      {"tls_resumptions", "Those of them that resumed a session"},
      {"tls_failures", "TLS handshakes of clients that failed or took too long"},
      {"logins", "Logins of clients"},
      {"failed_logins", "Logins with a wrong user or password"},
      {"near_hits", "Reads that a near cache answered"},
      {"near_fills", "Values that a near cache took in"},
      {"near_bytes", "Memory that near caches hold now", true},
      {"slow_requests", "Requests that took slow_request or longer"},
      {"leases", "Misses with which a client won a lease"},
      {"lease_waits", "Reads that waited for another client's fill"},
      {"lease_hits", "Those of them that got its value"},
      {"lease_timeouts", "Reads that missed because leases.wait was over, or too many waited"},
      {"lease_waiters", "Reads that wait for a lease or a fill now", true},
      {"dropped_fills", "Sets that were not stored, because their key was written after their miss"},
  });
}

// Of one pool's mirror. All but the first three count only requests that both pools answered, the *pairs*.
enum class Mirror : uint8_t {
  requests,
  dropped,
  errors,
  pairs,
  hits,
  misses,
  main_hits,
  main_misses,
  microseconds,
  main_microseconds
};

constexpr auto describe(Mirror /*table*/) {
  return std::to_array<Description>({
      {"requests", "Requests that were sent to the mirror too"},
      {"dropped", "Requests that were not, because it was too far behind or memory was short"},
      {"errors", "Those sent that failed there, or that it answered with an error"},
      {"pairs", "Requests that both the pool and its mirror answered"},
      {"hits", "Keys of those that the mirror found"},
      {"misses", "Keys of those that the mirror did not find"},
      {"main_hits", "Keys of those that the pool itself found"},
      {"main_misses", "Keys of those that the pool itself did not find"},
      {"latency_sum_seconds", "The time that the mirror took for them together"},
      {"main_latency_sum_seconds", "The time that the pool itself took for them together"},
  });
}

// Why a read got no value. Where several hold, the later one counts.
enum class Miss : uint8_t { absent, backend_down, floor, journal, in_doubt, contested, proxy };

constexpr auto describe(Miss /*table*/) {
  return std::to_array<Description>(
      {{"absent"}, {"backend_down"}, {"floor"}, {"journal"}, {"in_doubt"}, {"contested"}, {"proxy"}});
}

// The kinds of a backend's own error replies.
enum class Refusal : uint8_t { too_large, out_of_memory, not_a_number, other };

constexpr auto describe(Refusal /*table*/) {
  return std::to_array<Description>({{"too_large"}, {"out_of_memory"}, {"not_a_number"}, {"other"}});
}

template <typename Name>
constexpr std::string_view name_of(Name name) {
  return describe(name)[static_cast<size_t>(name)].name;
}

enum class Backend : uint8_t {
  requests,
  replies,
  hits,
  misses,
  errors,
  bytes_sent,
  bytes_received,
  connections,
  queue_depth,
  copied_to,
  copied_from,
  dead_connections,
  shared_reads,
  hedged_reads,
  rescued_reads,
};

constexpr auto describe(Backend /*table*/) {
  return std::to_array<Description>({
      {"requests", "Requests routed to the backend, one for each key"},
      {"replies", "Requests that it answered"},
      {"hits", "Keys that it found"},
      {"misses", "Keys that it did not find"},
      {"errors", "Requests that failed, or that it answered with an error"},
      {"bytes_sent", "Bytes sent to it for clients"},
      {"bytes_received", "Bytes received from it for clients"},
      {"connections", "Connections that workers opened to it"},
      {"queue_depth", "Requests that wait for it now", true},
      {"copied_to", "Items that it lacked, and got from an earlier owner or another replica"},
      {"copied_from", "Items that it gave to a backend that lacked them"},
      {"dead_connections", "Idle connections to it that no longer answered, and were replaced"},
      {"shared_reads", "Reads that it was not sent, because they shared the reply to an equal one"},
      {"hedged_reads", "Reads that were slow at it, and were sent to another replica too"},
      {"rescued_reads", "Reads that waited behind a large value, and were sent again on another connection"},
  });
}

// On cache lines of its own, so that threads do not slow each other.
template <typename Name>
class alignas(64) Counters {
 public:
  static constexpr size_t kCount = describe(Name{}).size();

  // Only the owning thread adds, which spares a locked instruction.
  void add(Name name, uint64_t amount = 1) { set(name, get(name) + amount); }
  void set(Name name, uint64_t value) { values_[static_cast<size_t>(name)].store(value, std::memory_order_relaxed); }
  [[nodiscard]] uint64_t get(Name name) const {
    return values_[static_cast<size_t>(name)].load(std::memory_order_relaxed);
  }

 private:
  std::array<std::atomic<uint64_t>, kCount> values_{};
};

template <typename Name>
class PerThread {
 public:
  explicit PerThread(size_t threads) : copies_(threads) {}

  Counters<Name>& of(size_t thread) { return copies_[thread]; }
  [[nodiscard]] uint64_t total(Name name) const {
    uint64_t sum = 0;
    for (const auto& copy : copies_) sum += copy.get(name);
    return sum;
  }

 private:
  std::vector<Counters<Name>> copies_;
};

}  // namespace ketamux::stats
