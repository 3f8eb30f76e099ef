// The figures of the whole process.
#pragma once

#include <chrono>

#include "proxy/protocol/command.h"
#include "proxy/stats/accounts.h"
#include "proxy/stats/audit.h"
#include "proxy/stats/hot_keys.h"
#include "proxy/stats/noted_writes.h"
#include "proxy/stats/prefixes.h"
#include "proxy/stats/taps.h"

namespace ketamux::stats {

constexpr std::string_view kRelease = "0.2.0";

// Numbered as protocol::Verb is.
enum class Command : uint8_t {};

constexpr auto describe(Command /*table*/) {
  std::array<Description, protocol::kVerbNames.size() + 1> table{};
  for (size_t i = 0; i < table.size(); ++i)
    table[i].name = i < protocol::kVerbNames.size() ? protocol::kVerbNames[i] : "invalid";
  return table;
}

// One client connection.
struct ClientFigures {
  std::string address;
  std::string listener;
  double age_seconds;
  uint64_t requests;
  uint64_t bytes_read;
  uint64_t bytes_written;
  double rate;  // of requests; both are over the last 5 to 10 seconds
  double bytes_per_second;
};
constexpr size_t kClientsShown = 100;

struct ProxyStats {
  explicit ProxyStats(size_t workers) : threads(workers), counters(workers), commands(workers), misses(workers) {}

  [[nodiscard]] int64_t uptime_seconds() const {
    return std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() - started).count();
  }

  const size_t threads;
  const std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
  PerThread<Proxy> counters;
  PerThread<Command> commands;
  PerThread<Miss> misses;
  std::atomic<size_t> clients = 0;
  HotKeys hot_keys;
  Prefixes prefixes;
  NotedWrites noted_writes;
  Latest<RequestRecord, 100> slow_requests;
  Taps taps;
  Audit audit;
  Accounts accounts{threads};
  // The totals at the last `stats reset`. The admin port ignores them: its counters only rise.
  std::array<std::atomic<uint64_t>, Counters<Proxy>::kCount> at_reset{};
};

}  // namespace ketamux::stats
