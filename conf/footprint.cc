#include "conf/footprint.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "conf/plural.h"
#include "conf/values.h"

namespace ketamux::conf {
namespace {

// tests/bench/memory.py holds these against what the process takes.
constexpr size_t kForBackend = size_t{40} << 10;
constexpr size_t kForBackendInThread = 3400;
constexpr size_t kForPool = size_t{32} << 10;
constexpr size_t kForPoolInThread = size_t{4} << 10;
constexpr size_t kForNotice = size_t{2} << 10;
// Part of the 40 MB beside limits.memory.
constexpr size_t kUncountedBytes = size_t{4} << 20;
// Each of them hears all the others, as proxies do, so their work grows with the square of their number.
constexpr size_t kMostPoolsOfOneCache = 32;
// Each takes about a kilobyte of that server's board, and reads all of it.
constexpr size_t kMostPoolsOnOneServer = 256;

bool has_same_ring(const Pool& one, const Pool& other) {
  return one.ring == other.ring &&
         std::ranges::equal(one.backends, other.backends, {}, &Backend::as_member, &Backend::as_member);
}

size_t pools_of_cache(const Config& config, const Pool& pool) {
  return std::ranges::count_if(config.pools, [&](const Pool& other) { return pool.is_same_cache_as(other); });
}

// An upload leaves the last quarter alone.
size_t least_for_requests(const Limits& limits) { return std::max(limits.memory / 8, limits.largest_value() * 3 / 2); }

size_t excess_of(const Limits& limits, size_t bytes) {
  return bytes - std::min(bytes, limits.memory + kUncountedBytes - least_for_requests(limits));
}

// The 40 MB have room for the default journals, which keep a quarter of it.
bool fits(const Limits& limits, size_t bytes) { return excess_of(limits, bytes) <= Limits().journal / 4 * 3; }

std::string why_boards_overflow(const Config& config) {
  std::unordered_map<std::string, size_t> pools_on;
  for (const Pool& pool : config.pools) {
    for (const Backend& backend : pool.backends) {
      if (!backend.address.leads_nowhere() && ++pools_on[backend.address.text()] > kMostPoolsOnOneServer) {
        return fmt::format(
            "more than {} pools list {}; give several routes one pool, or spread the pools over more servers",
            kMostPoolsOnOneServer, backend.address.text());
      }
    }
  }
  return "";
}

}  // namespace

Footprint::Footprint(const Config& config) {
  for (auto pool = config.pools.begin(); pool != config.pools.end(); ++pool) {
    state += kForPool + config.threads * kForPoolInThread + pools_of_cache(config, *pool) * kForNotice +
             pool->backends.size() * (kForBackend + config.threads * kForBackendInThread);
    if (std::none_of(config.pools.begin(), pool, [&](const Pool& earlier) { return has_same_ring(earlier, *pool); }))
      rings += ring::most_bytes_of(pool->ring, pool->members());
  }
}

size_t memory_for_requests(const Limits& limits, size_t bytes) {
  return std::min(limits.memory, limits.memory + kUncountedBytes + excess_of(limits, bytes) - bytes);
}

size_t memory_for_journals(const Limits& limits, size_t bytes) {
  const size_t room = std::max(limits.journal, Limits().journal);
  return std::min(limits.journal, room - std::min(excess_of(limits, bytes), Limits().journal / 4 * 3));
}

std::string why_too_large(const Config& config) {
  if (std::string why = why_boards_overflow(config); !why.empty()) return why;
  for (const Pool& pool : config.pools) {
    if (const size_t alike = pools_of_cache(config, pool); alike > kMostPoolsOfOneCache) {
      return fmt::format(
          "{} pools have the same {} as {}, and so count as one cache, which at most {} may share. If they hold "
          "different keys, set 'cache_name' at the top level alone, which gives each pool its own",
          alike, pool.cache_name.empty() ? "backends and ring" : "'cache_name'", quote(pool.name),
          kMostPoolsOfOneCache);
    }
  }
  const size_t bytes = Footprint(config).in_a_reload();
  if (fits(config.limits, bytes)) return "";
  constexpr size_t kStep = size_t{1} << 20;
  Limits enough = config.limits;
  for (enough.memory = bytes / kStep * kStep; excess_of(enough, bytes) != 0;) enough.memory += kStep;
  return fmt::format(
      "the pools and their {} take {} MiB with 'threads: {}', which leaves requests too little: "
      "raise limits.memory from {} to {}",
      plural(config.backend_count(), "backend"), bytes / kStep, config.threads, format_size(config.limits.memory),
      format_size(enough.memory));
}

}  // namespace ketamux::conf
