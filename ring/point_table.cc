#include "ring/point_table.h"

#include <bit>

namespace ketamux::ring {

PointTable::PointTable(std::span<const Point> sorted, size_t members, uint64_t circumference)
    : slices_(sorted.size() / 10 + 1),
      scale_((slices_.size() << 32) / circumference),
      member_mask_(static_cast<uint16_t>(std::bit_ceil(members) - 1)) {
  if (sorted.empty()) return;
  auto next = sorted.begin();
  const auto is_in = [&](size_t slice) { return next != sorted.end() && slice_of(next->position) == slice; };
  for (size_t slice = 0; slice < slices_.size(); ++slice) {
    for (uint16_t& entry : slices_[slice].entries) {
      const uint32_t member = (next == sorted.end() ? sorted.front() : *next).member;
      entry = static_cast<uint16_t>((is_in(slice) ? place_of((next++)->position) : ~member_mask_) | member);
    }
    while (is_in(slice)) ++next;
  }
}

}  // namespace ketamux::ring
