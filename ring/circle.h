// Points sorted round a circle, with an index to start a walk anywhere.
#pragma once

#include <bit>
#include <numeric>
#include <vector>

#include "ring/point_table.h"

namespace ketamux::ring {

class Circle {
 public:
  // One lap clockwise, from the first point at or after a position.
  class Walk {
   public:
    Walk(const Circle& circle, uint64_t position)
        : circle_(circle),
          at_(circle.first_in_slice_[position >> circle.slice_shift_]),
          left_(circle.points_.size()),
          offset_(-position) {
      while (at_ < left_ && circle.points_[at_].position < position) ++at_;
      wrap();
    }

    [[nodiscard]] bool is_over() const { return left_ == 0; }
    [[nodiscard]] uint64_t distance() const { return circle_.points_[at_].position + offset_; }
    [[nodiscard]] size_t member() const { return circle_.points_[at_].member; }
    void advance() {
      --left_;
      ++at_;
      wrap();
    }

   private:
    void wrap() {
      if (at_ != circle_.points_.size()) return;
      at_ = 0;
      offset_ += circle_.circumference_;
    }

    const Circle& circle_;
    size_t at_;
    size_t left_;
    uint64_t offset_;
  };

  // `point_at(i)` gives each of `count` points. Of points at one position, the one with the lower `i` comes first.
  template <typename PointAt>
  Circle(size_t count, const PointAt& point_at, uint64_t circumference)
      : circumference_(circumference),
        slice_shift_(static_cast<unsigned>(std::bit_width(2 * circumference / (count + 1)))),
        first_in_slice_((circumference >> slice_shift_) + 1),
        points_(count) {
    // Dealing the points into their slices builds the index and leaves almost nothing to sort.
    const auto slice_of = [&](const Point& point) { return uint64_t{point.position} >> slice_shift_; };
    for (size_t i = 0; i < count; ++i) ++first_in_slice_[slice_of(point_at(i))];
    std::partial_sum(first_in_slice_.begin(), first_in_slice_.end(), first_in_slice_.begin());
    for (size_t i = count; i-- > 0;) points_[--first_in_slice_[slice_of(point_at(i))]] = point_at(i);
    for (size_t next = 1; next < count; ++next) {
      for (size_t i = next; i > 0 && points_[i].position < points_[i - 1].position; --i) {
        std::swap(points_[i], points_[i - 1]);
      }
    }
  }

  [[nodiscard]] uint64_t circumference() const { return circumference_; }
  [[nodiscard]] std::span<const Point> points() const { return points_; }
  [[nodiscard]] size_t bytes() const { return heap_of(first_in_slice_) + heap_of(points_); }

 private:
  uint64_t circumference_;
  unsigned slice_shift_;                  // a slice holds two to four points on average
  std::vector<uint32_t> first_in_slice_;  // indexed by a position's top bits
  std::vector<Point> points_;
};

}  // namespace ketamux::ring
