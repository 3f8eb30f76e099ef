// The next point after a position, from one cache line and without a branch that could be mispredicted.
//
// The circle is cut into slices of about ten points. Each point takes 16 bits: its rough place in the slice, and its
// member. That is small enough to stay in the processor's cache, and settles all but a few lookups.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "ring/circle.h"
#include "ring/prefetch.h"

namespace ketamux::ring {

class PointTable {
 public:
  PointTable(const Circle& circle, size_t members)
      : slices_(circle.size() / 10 + 1),
        scale_((slices_.size() << 32) / circle.circumference()),
        member_mask_(static_cast<uint16_t>(std::bit_ceil(members) - 1)) {
    Circle::Walk next(circle, 0);  // which is at the first point again when it is over
    if (next.is_over()) return;
    const auto is_in = [&](size_t slice) { return !next.is_over() && slice_of(next.distance()) == slice; };
    for (size_t slice = 0; slice < slices_.size(); ++slice) {
      for (uint16_t& entry : slices_[slice].entries) {
        const bool is_used = is_in(slice);
        entry = static_cast<uint16_t>((is_used ? place_of(next.distance()) : ~member_mask_) | next.member());
        if (is_used) next.advance();
      }
      while (is_in(slice)) next.advance();
    }
  }

  // The member of the first point at or after `position`, or kNobody if that is too close to tell.
  [[nodiscard]] size_t next_member(uint64_t position) const {
    const std::span<const uint16_t> points = points_from(position);
    return points.empty() ? kNobody : member_of(points.front());
  }
  // That point and some of those that follow it, the last perhaps several times; or none.
  [[nodiscard]] std::span<const uint16_t> points_from(uint64_t position) const {
    const Slice& slice = slices_[slice_of(position)];
    const uint16_t place = place_of(position);
    uint16_t before = 0;
    for (const uint16_t entry : slice.entries) before = static_cast<uint16_t>(before + (entry < place ? 1 : 0));
    if (before == slice.entries.size() || slice.entries[before] <= (place | member_mask_)) return {};
    return std::span(slice.entries).subspan(before);
  }
  void prefetch(uint64_t position) const { prefetch_line(&slices_[slice_of(position)]); }
  [[nodiscard]] size_t member_of(uint16_t point) const { return point & member_mask_; }
  [[nodiscard]] size_t bytes() const { return heap_of(slices_); }

 private:
  // Its first points in order. Spare entries hold the next slice's first member, at the very last place.
  struct alignas(32) Slice {
    std::array<uint16_t, 16> entries;
  };

  [[nodiscard]] size_t slice_of(uint64_t position) const { return position * scale_ >> 32; }
  [[nodiscard]] uint16_t place_of(uint64_t position) const {
    return static_cast<uint16_t>((position * scale_ >> 16) & ~member_mask_);
  }

  std::vector<Slice> slices_;
  uint64_t scale_;
  uint16_t member_mask_;
};

}  // namespace ketamux::ring
