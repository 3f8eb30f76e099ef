#include "proxy/freshness/history.h"

#include <algorithm>
#include <utility>

namespace ketamux::freshness {

History::Placement History::trace(std::string_view key, size_t home) const {
  const size_t owner = ring().owner(key);
  if (owner == home || owner == ring::kNobody) return {owner, home, kNoFloor};
  size_t gained = epochs_.size() - 1;
  while (gained > 0 && epochs_[gained - 1].ring.owner(key) == owner) --gained;
  return {owner, home, epochs_[gained].floors[owner]};
}

void History::change_ring(const ring::LiveSet& live, std::vector<Floor> floors) {
  ++changes_;
  if (std::ranges::count(live, false) == 0) return epochs_.clear();
  // A key that was gained before the oldest epoch kept gets that epoch's floor. It is too high, which only costs a
  // miss.
  constexpr size_t kMostEpochs = 8;
  if (epochs_.size() == kMostEpochs) epochs_.erase(epochs_.begin());
  epochs_.push_back({full_.rebuilt_with(live), std::move(floors)});
}

bool History::revise(size_t backend, Floor reading) {
  bool changed = false;
  for (Epoch& epoch : epochs_) {
    Floor& floor = epoch.floors[backend];
    const Floor before = std::exchange(floor, revised(floor, reading));
    changed = changed || floor != before;
  }
  return changed;
}

}  // namespace ketamux::freshness
