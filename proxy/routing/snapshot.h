// A pool's ring and backends at one moment, and the places that a key has under them.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "conf/config.h"
#include "proxy/freshness/history.h"
#include "proxy/routing/shared_backend.h"

namespace ketamux::routing {

constexpr size_t kMostSourceRings = 4;

struct Place {
  size_t backend;
  freshness::Floor floor;
  bool is_new = false;  // a copy that did not have the key under one of the source rings
};

// Every write of a key reaches its copies, removes it from its sources, and is journalled for its other homes. So what
// any of these places holds above its floor is the key's newest value.
struct Places {
  [[nodiscard]] std::span<const Place> copies() const { return {all.begin(), copy_count}; }
  [[nodiscard]] std::span<const Place> sources() const { return {all.begin() + copy_count, all.end()}; }
  [[nodiscard]] bool is_copy(size_t backend) const {
    return std::ranges::count(copies(), backend, &Place::backend) != 0;
  }
  [[nodiscard]] bool is_spread() const { return all.size() > 1 || all.size() != copy_count; }

  // The copies, on the owners. Then the sources: the owners under the rings that the pool is warming up from.
  ring::Few<Place, (1 + kMostSourceRings) * ring::kMostReplicas> all;
  size_t copy_count = 0;
  ring::Owners other_homes;
};

// Immutable once published.
struct Snapshot {
  struct Backend {
    std::shared_ptr<SharedBackend> shared;
    std::optional<net::Endpoint> endpoint;
    bool up = true;  // answers, and is caught up
    uint64_t cas_offset = 0;

    bool operator==(const Backend&) const = default;
  };

  struct SourceRing {
    std::shared_ptr<const freshness::History> history;  // as it was when that ring ended
    std::vector<size_t> backends;                       // for each of its members; kNobody for one that is no source
  };

  [[nodiscard]] Places places_of(std::string_view key) const;
  // Whether a key can have more than one place.
  [[nodiscard]] bool spreads_keys() const { return pool->ring.replicas > 1 || !source_rings.empty(); }
  [[nodiscard]] bool is_on_ring(size_t backend) const {
    return backend < history.live().size() && history.live()[backend];
  }

  uint64_t version;
  std::shared_ptr<const conf::Config> config;
  const conf::Pool* pool;
  freshness::History history;
  std::vector<Backend> backends;         // as the ring numbers them, and then the removed ones that are still sources
  std::vector<SourceRing> source_rings;  // the newest first
  // Writes wait until every worker has adopted this, so that none crosses a copy that is made under another ring.
  bool holds_writes = false;
};

}  // namespace ketamux::routing
