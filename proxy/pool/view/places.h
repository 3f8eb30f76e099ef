// The servers that hold a key under a view. The first is the *primary*, where commands run, and the rest *follow* it.
//
// Every write reaches all of a key's places, or their journals, and is journalled for its other homes. So what any
// place holds above its floor is the key's newest value.
#pragma once

#include <span>

#include "proxy/pool/view/view.h"

namespace ketamux::pool {

constexpr size_t kMostWarmUps = 4;
constexpr size_t kMostPlaces = (1 + kMostWarmUps) * ring::kMostReplicas;

struct Place {
  ServerId server;
  freshness::Floor floor;
  // Added to the CAS that clients see. Servers count alike, so a token of one could match at another by chance; far
  // apart, they cannot. Only a key's first and single home has none.
  uint64_t cas_offset;
  bool is_stand_in;
  bool is_acting_home;  // it stands in for a member that is drained, and not for one that has failed
  bool is_filling;      // it is new to the key or is being refilled, so reads look whether it lacks the item
  bool is_owner;        // and not only a source
  bool is_first_owner;
  protocol::ServerProcess process;  // set by KeyPlaces
};

// Whether the present ring gives the key back to this place, which may hold older items than the primary does.
inline bool is_returned_home(const Place& place, const Place& primary) {
  return place.is_owner && primary.is_stand_in &&
         (!place.is_stand_in || (place.is_acting_home && !primary.is_acting_home));
}

struct Places {
  // Those that are up before those that are down, and then by how long each has had the key without a break.
  ring::Few<Place, kMostPlaces> all;
  ring::Few<ServerId, 2 * ring::kMostReplicas> other_homes;  // and acting homes, that are no place for now
  // Those of them that are not owed. On some rings, one server's absence moves the keys of others too.
  ring::Few<ServerId, 2 * ring::kMostReplicas> displaced_homes;
  // Its primary is contested, or another ring in use has another. Then it is only read and deleted.
  bool is_disputed = false;
};

Places places_of(const PoolView& view, std::string_view key);
// Whether the server got every write of the key in the epoch: as a place, or as a home through its journal.
bool got_every_write(const Epoch& then, const PoolView& now, ring::HashedKey key, ServerId server);
// Whether the copier looks if this follower has the item.
bool may_lack(const PoolView& view, const Place& follower);

// For a read that any place can answer. The ring's order spreads the load, and the sources come last.
ring::Few<const Place*, kMostPlaces> order_of_reading(std::span<const Place> places);

// The step from one view of a pool to the next.
struct Change {
  // Whether the key is written in another way in the second: its places differ, their order, or what is contested.
  [[nodiscard]] bool moves(std::string_view key) const;
  // Whether its writes under the first must end before any begins under the second.
  [[nodiscard]] bool crosses(std::string_view key) const { return brings_permit() || moves(key); }
  // Whether a follower takes over from a primary that still works.
  [[nodiscard]] bool hands_primary_over(std::string_view key) const;
  [[nodiscard]] bool keeps_primary(std::string_view key) const;
  // Whether it has the same primary in both, and these places in the first.
  [[nodiscard]] bool keeps(std::span<const ServerId> places, std::string_view key) const;
  [[nodiscard]] bool leaves_pool(std::string_view key) const;
  [[nodiscard]] bool brings_permit() const;
  [[nodiscard]] bool is_alike(const Place& before, const Place& after) const;

  const PoolView* from = nullptr;
  const PoolView* to = nullptr;  // null if the pool ends; the same as `from` if nothing changes
};

}  // namespace ketamux::pool
