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
      {"get_hits", "Keys that a read found"},
      {"get_misses", "Keys that a read did not find, apart from failed reads"},
      {"sets", "set, add, replace, append, prepend, cas and ms commands"},
      {"flushes", "flush_all commands"},
      {"bad_requests", "Malformed or unknown commands"},
      {"failed_requests", "Requests that ended with no reply from a backend"},
      {"refused_values", "Values refused for being over limits.value_size"},
      {"refused_lines", "Clients closed for too long a command line"},
      {"refused_clients", "Connections turned away, at limits.clients or for lack of descriptors"},
      {"stalled_clients", "Clients closed for holding memory and making no progress"},
      {"refetches", "Values dropped for lack of memory, to be fetched again"},
      {"key_waits", "Writes that waited for other writes of their key"},
      {"hand_over_waits", "Times that writes waited for all threads to take up a new ring"},
      {"memory_waits", "Times that a client waited for memory"},
      {"expired_waits", "Writes and clients given up after too long a wait for a key, a ring or memory"},
      {"dropped_requests", "Requests that were not finished because their client had left"},
      {"tls_handshakes", "TLS handshakes that clients completed"},
      {"tls_resumptions", "TLS handshakes of clients that resumed a session"},
      {"tls_failures", "TLS handshakes of clients that failed or took too long"},
      {"logins", "Logins that succeeded"},
      {"failed_logins", "Logins with a wrong user or password"},
      {"near_hits", "Reads that a near cache answered"},
      {"near_fills", "Values that a near cache took in"},
      {"near_bytes", "Memory that near caches hold now", true},
      {"slow_requests", "Requests that took slow_request or longer"},
      {"leases", "Misses that made a client the one to compute a key under `leases`"},
      {"lease_waits", "Reads that waited for another client to compute their key"},
      {"lease_hits", "Reads that waited under `leases`, and got the value"},
      {"lease_timeouts", "Reads that missed because leases.wait was over, or too many waited"},
      {"lease_waiters", "Reads that wait under `leases` now", true},
      {"dropped_fills", "Sets dropped under `leases`, because their key was written after the miss"},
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
      {"dropped", "Requests not sent to the mirror, because it lagged or memory was short"},
      {"errors", "Requests that failed at the mirror, or got an error there"},
      {"pairs", "Requests that both the pool and its mirror answered: the pairs"},
      {"hits", "Pairs that hit at the mirror"},
      {"misses", "Pairs that missed at the mirror"},
      {"main_hits", "Pairs that hit at the pool"},
      {"main_misses", "Pairs that missed at the pool"},
      {"latency_sum_seconds", "The time that the pairs took at the mirror, summed"},
      {"main_latency_sum_seconds", "The time that the pairs took at the pool, summed"},
  });
}

// Why a read got no value. Where several hold, the later one counts.
enum class Miss : uint8_t { absent, backend_down, floor, journal, in_doubt, contested, proxy };

constexpr auto describe(Miss /*table*/) {
  return std::to_array<Description>({
      {"absent", "never stored, or deleted, expired or evicted"},
      {"backend_down", "its backend failed or is out of service"},
      {"floor", "the item may be from before its backend gained the key"},
      {"journal", "its backend has missed a write of the key"},
      {"in_doubt", "its backend has not confirmed a write of the key"},
      {"contested", "proxies disagree on its backend, or that has only just changed"},
      {"proxy", "the proxy could not serve it, as with no route or no memory"},
  });
}

// The kinds of a backend's own error replies.
enum class Refusal : uint8_t { too_large, out_of_memory, not_a_number, other };

constexpr auto describe(Refusal /*table*/) {
  return std::to_array<Description>({
      {"too_large", "a value over its item size"},
      {"out_of_memory", "no room for a value"},
      {"not_a_number", "incr or decr of a text"},
      {"other", "any other"},
  });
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
      {"connections", "Connections opened to it for clients' requests"},
      {"queue_depth", "Requests that wait for it now", true},
      {"copied_to", "Items that it lacked, and got from an earlier owner or another replica"},
      {"copied_from", "Items that it gave to a backend that lacked them"},
      {"dead_connections", "Idle connections to it that no longer answered, and were replaced"},
      {"shared_reads", "Reads not sent to it, because they shared the reply to an equal read"},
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
