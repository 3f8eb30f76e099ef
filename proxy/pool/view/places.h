// The servers that may hold a key under a view, in the one order in which writes visit them.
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
  // apart, they cannot. Only a key's single home has none.
  uint64_t cas_offset;
  // Replicas that have had the key equally long share a stage, and older stages come first. A write ends one stage
  // before it begins the next, and an item is only ever copied to a later stage.
  uint8_t stage;
  bool is_owner;  // and not only a source
};

struct Places {
  ring::Few<Place, kMostPlaces> all;
  ring::Few<ServerId, ring::kMostReplicas> other_homes;  // that are no place for now
  // Those of them that are in service. On some rings, one server's absence moves the keys of others too.
  ring::Few<ServerId, ring::kMostReplicas> displaced_homes;
};

Places places_of(const PoolView& view, std::string_view key);

// For finding the item. In a fleet it is the order of the places, so that every member lets the same one lead. Else the
// owners come first: a proxy that has not been noticed yet writes only to them, and what it wrote must win.
ring::Few<const Place*, kMostPlaces> order_of_asking(std::span<const Place> places, bool is_in_fleet);

// For a bridge from `view`, under which the key has these places, to `next`, which is null if the pool ends. Leaves
// only the places that serve the key in both, and tells whether the two differ at all.
bool narrow_to_bridge(Places& places, const PoolView& view, const PoolView* next, std::string_view key);

}  // namespace ketamux::pool
