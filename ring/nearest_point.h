// Who owns a position on a circle, for any walk round it with the interface of Circle::Walk.
//
// Weights do not add points. The distance to a point is divided by its member's weight and the nearest wins, so a
// heavy member reaches further back. With equal weights that is the textbook continuum.
#pragma once

#include <algorithm>
#include <numeric>

#include "ring/distribution.h"

namespace ketamux::ring {

// The members' weights, with 0 for those that are out.
struct LiveWeights {
  explicit LiveWeights(std::vector<uint32_t> weights)
      : of(std::move(weights)), heaviest(of.empty() ? 0 : std::ranges::max(of)) {}

  [[nodiscard]] LiveWeights narrowed_to(const LiveSet& live) const {
    std::vector<uint32_t> narrowed = of;
    for (size_t i = 0; i < live.size(); ++i) narrowed[i] = live[i] ? of[i] : 0;
    return LiveWeights(std::move(narrowed));
  }

  std::vector<uint32_t> of;
  uint32_t heaviest;
};

template <typename Walk, typename Admit>
size_t nearest_member(Walk walk, const LiveWeights& weights, const Admit& admits) {
  size_t best = kNobody;
  uint64_t best_distance = 1;
  uint64_t best_weight = 0;
  for (; best_weight != weights.heaviest && !walk.is_over(); walk.advance()) {
    const uint64_t distance = walk.distance();
    if (distance * best_weight >= best_distance * weights.heaviest) break;  // no weight could make up for this distance
    const uint64_t weight = admits(walk.member()) ? weights.of[walk.member()] : 0;
    if (distance * best_weight < best_distance * weight) {
      best = walk.member();
      best_distance = distance;
      best_weight = weight;
    }
  }
  return best;
}

template <typename Walk>
size_t nearest_member(Walk walk, const LiveWeights& weights) {
  return nearest_member(walk, weights, [](size_t /*member*/) { return true; });
}

// Between two neighbouring points a member owns at most one stretch, so a range with one owner at both ends is all its.
template <typename WalkFrom, typename Visit>
void for_each_arc(const WalkFrom& walk_from, const LiveWeights& weights, uint64_t circumference, const Visit& visit) {
  if (weights.heaviest == 0) return;
  const auto owner_at = [&](uint64_t position) { return nearest_member(walk_from(position), weights); };
  uint64_t first = 0;
  const auto visit_up_to = [&](uint64_t last) {
    while (first <= last) {
      const size_t owner = owner_at(first);
      uint64_t owned = owner_at(last) == owner ? last : first;
      for (uint64_t foreign = last; owned + 1 < foreign;) {
        const uint64_t middle = std::midpoint(owned, foreign);
        (owner_at(middle) == owner ? owned : foreign) = middle;
      }
      visit(first, Arc{owned + 1, owner});
      first = owned + 1;
    }
  };
  for (auto walk = walk_from(0); !walk.is_over(); walk.advance()) {
    if (weights.of[walk.member()] != 0) visit_up_to(std::min(walk.distance(), circumference - 1));
  }
  visit_up_to(circumference - 1);
}

template <typename WalkFrom>
std::vector<double> shares_of_circle(const WalkFrom& walk_from, const LiveWeights& weights, uint64_t circumference) {
  std::vector<double> shares(weights.of.size());
  for_each_arc(walk_from, weights, circumference,
               [&](uint64_t start, Arc arc) { shares[arc.member] += static_cast<double>(arc.end - start); });
  for (double& share : shares) share /= static_cast<double>(circumference);
  return shares;
}

template <typename WalkFrom>
std::vector<Arc> arcs_of_circle(const WalkFrom& walk_from, const LiveWeights& weights, uint64_t circumference) {
  std::vector<Arc> arcs;
  for_each_arc(walk_from, weights, circumference, [&](uint64_t /*start*/, Arc arc) { arcs.push_back(arc); });
  return arcs;
}

}  // namespace ketamux::ring
