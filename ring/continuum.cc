#include "ring/continuum.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace ketamux::ring {
namespace {

uint32_t heaviest_of(const std::vector<uint32_t>& weights) { return weights.empty() ? 0 : std::ranges::max(weights); }

// Cuts the circle into slices that hold two to four points on average.
unsigned slice_shift_for(uint64_t circumference, size_t points) {
  return static_cast<unsigned>(std::bit_width(2 * circumference / (points + 1)));
}

// Dealing the points into their slices builds the index and leaves almost nothing to sort.
std::vector<Point> deal(const std::vector<Point>& unsorted, unsigned slice_shift,
                        std::vector<uint32_t>& first_in_slice) {
  const auto slice_of = [&](const Point& point) { return uint64_t{point.position} >> slice_shift; };
  std::vector<Point> points(unsorted.size());
  for (const Point& point : unsorted) ++first_in_slice[slice_of(point)];
  std::partial_sum(first_in_slice.begin(), first_in_slice.end(), first_in_slice.begin());
  for (size_t i = unsorted.size(); i-- > 0;) points[--first_in_slice[slice_of(unsorted[i])]] = unsorted[i];
  for (size_t next = 1; next < points.size(); ++next) {
    for (size_t i = next; i > 0 && points[i].position < points[i - 1].position; --i) {
      std::swap(points[i], points[i - 1]);
    }
  }
  return points;
}

}  // namespace

Continuum::Circle::Circle(const std::vector<Point>& unsorted, std::vector<uint32_t> member_weights, uint64_t length)
    : weights(std::move(member_weights)),
      circumference(length),
      slice_shift(slice_shift_for(length, unsorted.size())),
      first_in_slice((length >> slice_shift) + 1),
      points(deal(unsorted, slice_shift, first_in_slice)),
      table(points, weights.size(), length) {}

Continuum::Continuum(const std::vector<Point>& points, std::vector<uint32_t> weights, KeyHash hash,
                     uint64_t circumference)
    : circle_(std::make_shared<Circle>(points, std::move(weights), circumference)),
      hash_(hash),
      live_weights_(circle_->weights),
      heaviest_(heaviest_of(live_weights_)) {}

template <typename Weigh>
size_t Continuum::nearest(uint64_t position, Weigh weight_of) const {
  if (heaviest_ == 0) return kNobody;
  const std::vector<Point>& points = circle_->points;
  size_t at = circle_->first_in_slice[position >> circle_->slice_shift];
  while (at < points.size() && points[at].position < position) ++at;

  size_t best = kNobody;
  uint64_t best_distance = 1;
  uint64_t best_weight = 0;
  for (uint64_t lap = 0; best_weight != heaviest_; ++at) {
    if (at == points.size()) {
      if (lap != 0) break;
      at = 0;
      lap = circle_->circumference;
    }
    const uint64_t distance = lap + points[at].position - position;
    if (distance * best_weight >= best_distance * heaviest_) break;  // no weight could make up for this distance
    const uint64_t weight = weight_of(points[at].member);
    if (distance * best_weight < best_distance * weight) {
      best = points[at].member;
      best_distance = distance;
      best_weight = weight;
    }
  }
  return best;
}

// Nobody can reach past a point of the greatest weight.
size_t Continuum::owner(std::string_view key) const {
  const uint64_t position = hash_(key);
  const size_t next = circle_->table.next_member(position);
  return next != kNobody && heaviest_ != 0 && live_weights_[next] == heaviest_ ? next : owner_at(position);
}

size_t Continuum::owner_at(uint64_t position) const {
  return nearest(position, [this](uint32_t member) { return live_weights_[member]; });
}

size_t Continuum::owner_among(std::string_view key, const Eligible& eligible) const {
  return nearest(hash_(key), [&](uint32_t member) { return eligible(member) ? live_weights_[member] : 0; });
}

// Between two neighbouring points a member owns at most one stretch, so a range with one owner at both ends is all its.
template <typename Visit>
void Continuum::for_each_arc(Visit visit) const {
  if (heaviest_ == 0) return;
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
  const uint64_t last = circle_->circumference - 1;
  for (const Point& point : circle_->points) {
    if (live_weights_[point.member] != 0) visit_up_to(std::min<uint64_t>(point.position, last));
  }
  visit_up_to(last);
}

std::vector<double> Continuum::shares() const {
  std::vector<double> shares(live_weights_.size());
  for_each_arc([&](uint64_t start, Arc arc) { shares[arc.member] += static_cast<double>(arc.end - start); });
  for (double& share : shares) share /= static_cast<double>(circle_->circumference);
  return shares;
}

std::vector<Arc> Continuum::arcs() const {
  std::vector<Arc> arcs;
  for_each_arc([&](uint64_t /*start*/, Arc arc) { arcs.push_back(arc); });
  return arcs;
}

std::unique_ptr<Continuum> Continuum::narrowed_to(const LiveSet& live) const {
  auto rebuilt = std::make_unique<Continuum>(*this);
  for (size_t i = 0; i < live.size(); ++i) rebuilt->live_weights_[i] = live[i] ? circle_->weights[i] : 0;
  rebuilt->heaviest_ = heaviest_of(rebuilt->live_weights_);
  return rebuilt;
}

}  // namespace ketamux::ring
