// A circle of points, on which a key belongs to the next point clockwise.
//
// Weights do not add points. The distance to a point is divided by its member's weight and the nearest wins, so a
// heavy member reaches further back. With equal weights that is the textbook continuum.
#pragma once

#include "ring/distribution.h"
#include "ring/hashes.h"
#include "ring/point_table.h"

namespace ketamux::ring {

class Continuum final : public Distribution {
 public:
  static constexpr uint64_t kFullCircle = uint64_t{1} << 32;

  // Of points at one position, the earlier in `points` comes first. `hash` gives positions below `circumference`.
  Continuum(const std::vector<Point>& points, std::vector<uint32_t> weights, KeyHash hash,
            uint64_t circumference = kFullCircle);

  [[nodiscard]] size_t owner(std::string_view key) const override;
  [[nodiscard]] size_t owner_among(std::string_view key, const Eligible& eligible) const override;
  [[nodiscard]] std::vector<double> shares() const override;
  [[nodiscard]] std::vector<Arc> arcs() const override;
  // The same points, of which only those of the live members count.
  [[nodiscard]] std::unique_ptr<Continuum> narrowed_to(const LiveSet& live) const;

 private:
  // Shared by all that are narrowed from one.
  struct Circle {
    Circle(const std::vector<Point>& unsorted, std::vector<uint32_t> member_weights, uint64_t length);

    std::vector<uint32_t> weights;
    uint64_t circumference;
    unsigned slice_shift;
    std::vector<uint32_t> first_in_slice;  // indexed by a position's top bits
    std::vector<Point> points;
    PointTable table;
  };

  [[nodiscard]] size_t owner_at(uint64_t position) const;
  template <typename Weigh>
  size_t nearest(uint64_t position, Weigh weight_of) const;
  template <typename Visit>
  void for_each_arc(Visit visit) const;

  std::shared_ptr<const Circle> circle_;
  KeyHash hash_;
  std::vector<uint32_t> live_weights_;  // 0 for a member that is out
  uint32_t heaviest_;
};

}  // namespace ketamux::ring
