// A circle of points, on which a key belongs to the nearest point clockwise.
#pragma once

#include "ring/hashes.h"
#include "ring/nearest_point.h"
#include "ring/point_table.h"

namespace ketamux::ring {

class Continuum final : public Distribution {
 public:
  static constexpr uint64_t kFullCircle = uint64_t{1} << 32;

  // `hash` gives positions below the circumference.
  Continuum(Circle circle, std::vector<uint32_t> weights, KeyHash hash);
  // Of points at one position, the earlier in `points` comes first.
  Continuum(const std::vector<Point>& points, const std::vector<uint32_t>& weights, KeyHash hash,
            uint64_t circumference = kFullCircle);

  [[nodiscard]] size_t owner(std::string_view key) const override { return owner_at(hash_(key)); }
  // Nobody can reach past a point of the greatest weight.
  [[nodiscard]] size_t owner_at(uint64_t position) const {
    const size_t next = table_->next_member(position);
    return next != kNobody && weights_.heaviest != 0 && weights_.of[next] == weights_.heaviest ? next
                                                                                               : walk_from(position);
  }
  void prefetch(uint64_t position) const { table_->prefetch(position); }
  [[nodiscard]] size_t owner_among(std::string_view key, const Eligible& eligible) const override;
  template <typename Admit>
  [[nodiscard]] size_t owner_among_at(uint64_t position, const Admit& admits) const {
    for (const uint16_t point : table_->points_from(position)) {
      const size_t member = table_->member_of(point);
      if (weights_.of[member] == 0 || !admits(member)) continue;
      if (weights_.of[member] == weights_.heaviest) return member;
      break;
    }
    return nearest_member(Circle::Walk(*circle_, position), weights_, admits);
  }
  [[nodiscard]] std::vector<double> shares() const override;
  [[nodiscard]] std::vector<Arc> arcs() const override;
  [[nodiscard]] size_t bytes() const override;
  // The same points, of which only those of the live members count.
  [[nodiscard]] std::unique_ptr<Continuum> narrowed_to(const LiveSet& live) const;
  [[nodiscard]] const std::shared_ptr<const Circle>& circle() const { return circle_; }

 private:
  [[nodiscard]] size_t walk_from(uint64_t position) const;

  // The first three are shared by all that are narrowed from one.
  std::shared_ptr<const Circle> circle_;
  std::shared_ptr<const PointTable> table_;
  std::shared_ptr<const LiveWeights> full_weights_;
  KeyHash hash_;
  LiveWeights weights_;
};

}  // namespace ketamux::ring
