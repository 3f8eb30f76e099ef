#include "proxy/control/copier/old_items.h"

#include "proxy/notices/folding.h"
#include "proxy/pool/view/places.h"

namespace ketamux::control {

using notices::kAgeOfOldItems;

// Each warm-up that begins before the copier is done leaves one more past ring.
static_assert(kAgeOfOldItems - 1 + pool::kMostWarmUps <= notices::kMostPastRings);

std::map<pool::ServerId, uint64_t> old_items_of(const pool::PoolView& view) {
  std::map<pool::ServerId, uint64_t> old_items;
  for (const pool::ServerId id : serving_in(view, view.placement)) {
    std::vector<uint64_t> floors;
    for (const pool::Epoch& then : view.standing->epochs) {
      const auto floor = then.floors.find(id);
      if (floor != then.floors.end() && floor->second.cas != freshness::Floor::kUnknown)
        floors.push_back(floor->second.cas);
    }
    std::ranges::sort(floors, std::greater());
    if (floors.size() >= kAgeOfOldItems) old_items[id] = floors[kAgeOfOldItems - 1];
  }
  return old_items;
}

}  // namespace ketamux::control
