#include "proxy/routing/snapshot.h"

#include <algorithm>
#include <bitset>

namespace ketamux::routing {

Places Snapshot::places_of(std::string_view key) const {
  Places places;
  for (const size_t owner : history.ring().owners(key)) places.all.push_back({owner, history.floor_of(key, owner)});
  places.copy_count = places.all.size();

  // An owner that has regained the key is its own source: what now lies under its floor has missed no write.
  for (const SourceRing& then : source_rings) {
    std::bitset<ring::kMostReplicas> was_owner;
    for (const size_t member : then.history->ring().owners(key)) {
      const Place source{then.backends[member], then.history->floor_of(key, member)};
      if (source.backend == ring::kNobody) continue;
      const size_t same = std::ranges::find_if(places.all,
                                               [&](const Place& known) {
                                                 return known.backend == source.backend && known.floor <= source.floor;
                                               }) -
                          places.all.begin();
      if (same < places.copy_count) was_owner.set(same);
      if (same == places.all.size()) places.all.push_back(source);
    }
    for (size_t i = 0; i < places.copy_count; ++i) places.all[i].is_new = places.all[i].is_new || !was_owner[i];
  }
  if (history.is_full()) return places;
  for (const size_t home : history.layout()->ring.owners(key)) {
    if (std::ranges::count(places.all, home, &Place::backend) == 0) places.other_homes.push_back(home);
  }
  return places;
}

}  // namespace ketamux::routing
