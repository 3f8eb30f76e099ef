#include "proxy/freshness/history.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ketamux::freshness {
namespace {

constexpr size_t kMostEpochs = 8;

bool all_of(const ring::LiveSet& live) { return std::ranges::count(live, false) == 0; }

}  // namespace

History::Epoch::Epoch(LayoutPtr full, ScopePtr routed, ring::LiveSet on_ring)
    : layout(std::move(full)),
      scope(std::move(routed)),
      live(std::move(on_ring)),
      is_full(all_of(live)),
      ring(is_full ? layout->ring : layout->ring.rebuilt_with(live)) {}

History::History(const LayoutPtr& layout, ScopePtr scope)
    : now_(layout, std::move(scope), ring::LiveSet(layout->members.size(), true)) {}

History::Placement History::trace(std::string_view key, size_t owner) const {
  const size_t home = now_.is_full ? owner : now_.layout->ring.owner(key);
  return {owner, home, owner == ring::kNobody ? kNoFloor : floor_of(key, owner)};
}

Floor History::floor_of(std::string_view key, size_t owner) const {
  for (const Epoch& then : past_) {
    if (then.floors[owner] == kNoFloor) continue;
    const bool went_elsewhere = then.scope != now_.scope && !then.scope->covers(key) && now_.scope->covers(key);
    if (went_elsewhere || !then.kept_up(key, owner)) return then.floors[owner];
  }
  return kNoFloor;
}

bool History::Epoch::kept_up(std::string_view key, size_t member) const {
  const size_t self = positions[member];
  return self != ring::kNobody && (layout->ring.is_an_owner(key, self) || (!is_full && ring.is_an_owner(key, self)));
}

History::LayoutPtr History::layout_for(const ring::Settings& settings, const std::vector<ring::Member>& members) const {
  const auto fits = [&](const Epoch& epoch) {
    return epoch.layout->settings == settings && epoch.layout->members == members;
  };
  if (fits(now_)) return now_.layout;
  const auto found = std::ranges::find_if(past_, fits);
  return found != past_.end() ? found->layout : std::make_shared<ring::Layout>(settings, members);
}

bool History::is_change(const Next& next) const {
  size_t index = 0;
  return next.layout != now_.layout || next.scope != now_.scope || next.live != now_.live ||
         std::ranges::any_of(next.origins, [&](size_t origin) { return origin != index++; });
}

bool History::needs_floors(const Next& next) const {
  if (!is_change(next)) return false;
  if (!next.returning.empty() || next.scope->gains_over(*now_.scope)) return true;
  if (!all_of(next.live) || !next.layout->only_adds_to(*now_.layout)) return true;
  const std::vector<size_t> by_name = next.layout->positions_in(*now_.layout);
  return !std::ranges::equal(next.origins, by_name,
                             [](size_t origin, size_t named) { return origin == named || origin == ring::kNobody; });
}

std::vector<Floor> History::change(const Next& next, std::vector<Floor> floors) {
  ++changes_;
  const bool is_remembered = needs_floors(next);
  renumber(next.origins);
  Epoch ended = std::exchange(now_, Epoch(next.layout, next.scope, next.live));
  if (is_remembered) {
    for (size_t i = 0; i < floors.size(); ++i) {
      if (next.origins[i] == ring::kNobody && std::ranges::count(next.returning, i) == 0) floors[i] = kNoFloor;
    }
    ended.positions = next.origins;
    ended.floors = std::move(floors);
    past_.insert(past_.begin(), std::move(ended));
  }
  // Every owner is now the home, and so kept up under all rings of this layout.
  now_.positions.resize(next.live.size());
  std::iota(now_.positions.begin(), now_.positions.end(), 0);
  if (now_.is_full) std::erase_if(past_, [&](const Epoch& then) { return then.has_the_places_of(now_); });
  drop_repeats();
  return shorten();
}

bool History::Epoch::has_the_places_of(const Epoch& newer) const {
  if (layout != newer.layout || newer.scope->gains_over(*scope)) return false;
  for (size_t i = 0; i < floors.size(); ++i) {
    if (floors[i] != kNoFloor && positions[i] != newer.positions[i]) return false;
  }
  return true;
}

void History::renumber(const std::vector<size_t>& origins) {
  for (Epoch& then : past_) {
    const std::vector<size_t> positions = std::exchange(then.positions, {});
    const std::vector<Floor> floors = std::exchange(then.floors, {});
    for (const size_t origin : origins) {
      then.positions.push_back(origin == ring::kNobody ? ring::kNobody : positions[origin]);
      then.floors.push_back(origin == ring::kNobody ? kNoFloor : floors[origin]);
    }
  }
}

// Of two equal rings, the newer is always met first.
void History::drop_repeats() {
  for (size_t newer = 0; newer < past_.size(); ++newer) {
    for (size_t older = past_.size() - 1; older > newer; --older) {
      if (!past_[older].has_the_places_of(past_[newer]) || past_[older].live != past_[newer].live) continue;
      past_.erase(past_.begin() + static_cast<ptrdiff_t>(older));
    }
  }
}

// Both ways raise the floor of some keys that did not need it, which only costs misses. Taking an outage for the full
// ring touches only stand-ins' keys, so that comes first.
std::vector<Floor> History::shorten() {
  while (past_.size() > kMostEpochs) {
    const auto outage = std::find_if(past_.rbegin(), past_.rend(), [](const Epoch& then) { return !then.is_full; });
    if (outage == past_.rend()) {
      std::vector<Floor> over_all = std::move(past_.back().floors);
      past_.pop_back();
      return over_all;
    }
    outage->live.assign(outage->live.size(), true);
    outage->is_full = true;
    drop_repeats();
  }
  return {};
}

bool History::has_floors(size_t member) const {
  return std::ranges::any_of(past_, [&](const Epoch& then) { return then.floors[member] != kNoFloor; });
}

bool History::revise(size_t member, Floor reading) {
  bool changed = false;
  for (Epoch& then : past_) {
    Floor& floor = then.floors[member];
    const Floor before = std::exchange(floor, revised(floor, reading));
    changed = changed || floor != before;
  }
  return changed;
}

}  // namespace ketamux::freshness
