// Points sorted round a circle, with an index to start a walk anywhere.
//
// The circle is cut into slices. A point takes 32 bits: its place in its slice, and then its member.
#pragma once

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

#include "ring/distribution.h"

namespace ketamux::ring {

struct Point {
  uint32_t position;
  uint32_t member;
};

class Circle {
 public:
  // One lap clockwise, from the first point at or after a position.
  class Walk {
   public:
    Walk(const Circle& circle, uint64_t position)
        : circle_(circle),
          slice_(position >> circle.slice_shift_),
          at_(circle.first_in_slice_[slice_]),
          left_(circle.points_.size()),
          offset_(-position) {
      const size_t end = circle.first_in_slice_[slice_ + 1];
      const uint32_t least = circle.pack({static_cast<uint32_t>(position), 0});
      while (at_ < end && circle.points_[at_] < least) ++at_;
      if (left_ != 0) find_slice();
    }

    [[nodiscard]] bool is_over() const { return left_ == 0; }
    [[nodiscard]] uint64_t distance() const {
      return (slice_ << circle_.slice_shift_) + circle_.place_of(circle_.points_[at_]) + offset_;
    }
    [[nodiscard]] size_t member() const { return circle_.points_[at_] & ((1U << circle_.member_bits_) - 1); }
    void advance() {
      --left_;
      ++at_;
      find_slice();
    }

   private:
    void find_slice() {
      if (at_ == circle_.points_.size()) {
        at_ = slice_ = 0;
        offset_ += circle_.circumference_;
      }
      while (circle_.first_in_slice_[slice_ + 1] <= at_) ++slice_;
    }

    const Circle& circle_;
    uint64_t slice_;
    size_t at_;
    size_t left_;
    uint64_t offset_;
  };

  // `point_at(i)` gives each of `count` points. Of points at one position, the one with the lower `i` comes first.
  template <typename PointAt>
  Circle(size_t count, const PointAt& point_at, size_t members, uint64_t circumference)
      : circumference_(circumference),
        member_bits_(static_cast<unsigned>(std::bit_width(members | 1))),
        slice_shift_(
            std::min(static_cast<unsigned>(std::bit_width(4 * circumference / (count + 1))), 32 - member_bits_)),
        first_in_slice_((circumference >> slice_shift_) + 2),
        points_(count) {
    // Dealing the points into their slices builds the index and leaves almost nothing to sort.
    const auto slice_of = [&](const Point& point) { return point.position >> slice_shift_; };
    for (size_t i = 0; i < count; ++i) ++first_in_slice_[slice_of(point_at(i))];
    std::partial_sum(first_in_slice_.begin(), first_in_slice_.end(), first_in_slice_.begin());
    for (size_t i = count; i-- > 0;) points_[--first_in_slice_[slice_of(point_at(i))]] = pack(point_at(i));
    for (size_t slice = 0; slice + 1 < first_in_slice_.size(); ++slice)
      sort(first_in_slice_[slice], first_in_slice_[slice + 1]);
  }
  Circle(std::span<const Point> points, size_t members, uint64_t circumference)
      : Circle(
            points.size(), [points](size_t i) { return points[i]; }, members, circumference) {}

  [[nodiscard]] uint64_t circumference() const { return circumference_; }
  [[nodiscard]] size_t size() const { return points_.size(); }
  [[nodiscard]] size_t bytes() const { return heap_of(first_in_slice_) + heap_of(points_); }

 private:
  [[nodiscard]] uint32_t pack(Point point) const {
    return (point.position & ((1U << slice_shift_) - 1)) << member_bits_ | point.member;
  }
  [[nodiscard]] uint32_t place_of(uint32_t point) const { return point >> member_bits_; }
  // std::stable_sort would allocate for each slice.
  void sort(size_t first, size_t end) {
    for (size_t next = first + 1; next < end; ++next) {
      for (size_t i = next; i > first && place_of(points_[i]) < place_of(points_[i - 1]); --i)
        std::swap(points_[i], points_[i - 1]);
    }
  }

  uint64_t circumference_;
  unsigned member_bits_;
  unsigned slice_shift_;                  // a slice holds four to eight points on average, or fewer
  std::vector<uint32_t> first_in_slice_;  // indexed by a position's top bits
  std::vector<uint32_t> points_;
};

}  // namespace ketamux::ring
