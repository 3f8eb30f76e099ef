// What each server that has to do with a key holds of it, and what a read would make of that. It changes nothing.
#pragma once

#include "proxy/control/pools.h"
#include "proxy/stats/noted_writes.h"

namespace ketamux::control {

struct PlaceReport {
  enum class Role : uint8_t { owner, replica, stand_in, source, home };
  enum class HiddenBy : uint8_t { none, floor, journal, doubt, placeholder, out_of_service, contest };

  // Whether a read that asks this server gets its item.
  [[nodiscard]] bool serves() const { return is_held == true && hidden_by == HiddenBy::none; }

  std::string backend;
  std::string address;
  Role role;
  State state;
  bool is_asked;                // by reads
  std::optional<bool> is_held;  // none if it could not be looked at
  std::string error;            // then
  uint64_t size = 0;
  std::optional<int32_t> ttl;
  HiddenBy hidden_by = HiddenBy::none;
  freshness::Journal::Standing::Kind standing;
  // Where it lacks the item: it has done so within that time, and may have since the key's last noted write.
  std::optional<std::chrono::seconds> started_within;
  std::optional<std::chrono::seconds> flushed_within;
  std::optional<std::chrono::seconds> evicted_within;
};

// The last write of a key that this proxy has sampled.
struct WriteReport {
  stats::NotedWrite::Kind kind;
  std::chrono::seconds age;
  std::optional<std::chrono::seconds> lifetime;  // that it gave the item; none for no expiry
  bool gave_a_date;
};

struct Explanation {
  std::string key;
  std::string pool;                         // empty if none takes the key
  std::vector<PlaceReport> places;          // in the order of asking, and then its other homes
  std::optional<size_t> holder;             // the index of the one that a read would get it from
  stats::Miss cause = stats::Miss::absent;  // if there is none
  std::optional<WriteReport> last_write;
  bool rehashes = true;
  bool has_lease = true;
  bool is_disputed = false;
  std::vector<PeerStatus> disputed_by;
  std::optional<std::chrono::milliseconds> near_ttl;
};

// `pool` may be null.
base::Task<Explanation> explain(Pools& pools, const stats::NotedWrites& writes, const PoolControl* pool,
                                std::string key);

}  // namespace ketamux::control
