#include "ring/movement.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace ketamux::ring {
namespace {

constexpr uint64_t kMostArcs = 100'000'000;

// Counts keys by their owners before and after.
class Tally {
 public:
  Tally(const Layout& before, const Layout& after) : stays_(before.positions_in(after)) {}

  void add(size_t from, size_t to, uint64_t keys) {
    total_ += keys;
    if (stays_[from] != to) moved_[{from, to}] += keys;
  }

  [[nodiscard]] Movement result(size_t samples) const {
    Movement movement{.samples = samples};
    for (const auto& [owners, keys] : moved_) {
      movement.flows.push_back({owners.first, owners.second, static_cast<double>(keys) / static_cast<double>(total_)});
      movement.share += movement.flows.back().share;
    }
    std::ranges::stable_sort(movement.flows, std::greater(), &Movement::Flow::share);
    return movement;
  }

 private:
  std::vector<size_t> stays_;
  std::map<std::pair<size_t, size_t>, uint64_t> moved_;
  uint64_t total_ = 0;
};

// Lays the two patterns side by side until both end together. False if that would take too long.
bool overlay(const std::vector<Arc>& before, const std::vector<Arc>& after, Tally& tally) {
  if (before.empty() || after.empty()) return false;
  const uint64_t common = std::gcd(before.back().end, after.back().end);
  const uint64_t laps_before = after.back().end / common;
  const uint64_t laps_after = before.back().end / common;
  if (laps_before * before.size() + laps_after * after.size() > kMostArcs) return false;

  const auto end_of = [](const std::vector<Arc>& arcs, size_t i) {
    return i / arcs.size() * arcs.back().end + arcs[i % arcs.size()].end;
  };
  uint64_t at = 0;
  for (size_t i = 0, j = 0; i < laps_before * before.size();) {
    const uint64_t end = std::min(end_of(before, i), end_of(after, j));
    tally.add(before[i % before.size()].member, after[j % after.size()].member, end - at);
    at = end;
    if (end_of(before, i) == at) ++i;
    if (end_of(after, j) == at) ++j;
  }
  return true;
}

bool has_one_key_space(Settings before, const Settings& after) {
  before.replicas = after.replicas;
  return before == after;
}

bool is_same(const Layout& before, const Layout& after) {
  return after.only_adds_to(before) && after.members.size() == before.members.size();
}

Movement sample(const Layout& before, const Layout& after, size_t most_samples) {
  // A rendezvous lookup takes a hash for each member.
  const size_t members = before.members.size() + after.members.size();
  const size_t samples = std::clamp<size_t>(200 * most_samples / members, most_samples / 10, most_samples);
  // With a tag in every key, the figure is the most that a change of hash_tag can move.
  const HashTag tag = after.settings.hash_tag.value_or(before.settings.hash_tag.value_or(HashTag{'{', '}'}));
  Tally tally(before, after);
  for (size_t i = 0; i < samples; ++i) {
    const std::string key = std::string("key:") + tag.open + std::to_string(i) + tag.close;
    tally.add(before.ring.owner(key), after.ring.owner(key), 1);
  }
  return tally.result(samples);
}

}  // namespace

Movement movement(const Layout& before, const Layout& after) {
  return is_same(before, after) ? Movement() : movement(before, before.ring, after, after.ring);
}

Movement movement(Layout before, const Ring& ring_before, Layout after, const Ring& ring_after) {
  before.ring = ring_before;
  after.ring = ring_after;
  Tally tally(before, after);
  const bool is_exact =
      has_one_key_space(before.settings, after.settings) && overlay(before.ring.arcs(), after.ring.arcs(), tally);
  return is_exact ? tally.result(0) : sample(before, after, 1'000'000);
}

Movement quick_movement(const Layout& before, const Layout& after) {
  return is_same(before, after) ? Movement() : sample(before, after, 10'000);
}

}  // namespace ketamux::ring
