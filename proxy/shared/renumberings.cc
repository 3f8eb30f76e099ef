#include "proxy/shared/renumberings.h"

#include <algorithm>

namespace ketamux::shared {
namespace {

constexpr size_t kMostRanges = 256;

}  // namespace

MoverTally::MoverTally(const protocol::StatsReply& stats)
    : pid(stats.number("pid")),
      rescues(stats.number("slab_reassign_rescues").value_or(0)),
      bytes_read(stats.number("bytes_read").value_or(0)),
      is_moving(stats.number("slab_reassign_running").value_or(0) != 0) {}

bool MoverTally::is_quiet_since(const MoverTally& earlier) const {
  return pid && pid == earlier.pid && rescues == earlier.rescues && bytes_read >= earlier.bytes_read && !is_moving;
}

void Renumberings::record(const MoverTally& before, uint64_t counter, const MoverTally& after) {
  const std::lock_guard lock(mutex_);
  if (counter < counter_) {
    renumbered_.clear();  // the server has started again, empty
  } else if (before_counter_ && !after.is_quiet_since(*before_counter_)) {
    renumbered_.push_back({counter_, counter});
    if (renumbered_.size() > kMostRanges) merge_closest();
  }
  counter_ = counter;
  before_counter_ = before;
}

// That makes the fewest good items miss.
void Renumberings::merge_closest() {
  const auto gap_before = [](auto range) { return range->above - std::prev(range)->up_to; };
  auto closest = renumbered_.begin() + 1;
  for (auto range = closest; range != renumbered_.end(); ++range) {
    if (gap_before(range) < gap_before(closest)) closest = range;
  }
  std::prev(closest)->up_to = closest->up_to;
  renumbered_.erase(closest);
}

Renumberings::Verdict Renumberings::judge(uint64_t cas) const {
  const std::lock_guard lock(mutex_);
  if (cas > counter_) return {!before_counter_, before_counter_};
  const auto range = std::ranges::lower_bound(renumbered_, cas, {}, &Range::up_to);
  return {range != renumbered_.end() && range->above < cas};
}

}  // namespace ketamux::shared
