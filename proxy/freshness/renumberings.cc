#include "proxy/freshness/renumberings.h"

#include <algorithm>

namespace ketamux::freshness {
namespace {

constexpr size_t kMostRanges = 256;

}  // namespace

MoverTally tally_in(const protocol::StatsReply& stats) {
  return {.pid = static_cast<uint32_t>(stats.number("pid").value_or(0)),
          .is_moving = stats.number("slab_reassign_running").value_or(0) != 0,
          .rescues = stats.number("slab_reassign_rescues").value_or(0),
          .bytes_read = stats.number("bytes_read").value_or(0)};
}

void Renumberings::record(const MoverTally& before, uint64_t counter, const MoverTally& after) {
  const std::lock_guard lock(mutex_);
  if (!before_counter_ || counter < counter_ || before.pid != before_counter_->pid) {
    renumbered_.clear();  // the server is new, or has started again
    first_counter_ = counter;
    after_first_counter_ = after;
  } else if (!after.is_quiet_since(*before_counter_)) {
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

Renumberings::Verdict Renumberings::judge(uint64_t cas, const Floor& floor) const {
  const std::lock_guard lock(mutex_);
  if (!before_counter_ || before_counter_->pid != floor.tally.pid || floor.cas > counter_) return {false, floor.tally};
  if (cas > counter_) return {false, before_counter_};
  if (cas <= first_counter_) return {!after_first_counter_.is_quiet_since(floor.tally)};
  const auto range = std::ranges::lower_bound(renumbered_, cas, {}, &Range::up_to);
  return {range != renumbered_.end() && range->above < cas};
}

}  // namespace ketamux::freshness
