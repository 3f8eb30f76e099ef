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
  if (known_.before_counter.pid == 0 || counter < known_.counter || before.pid != known_.before_counter.pid) {
    known_.renumbered.clear();  // the server is new, or has started again
    known_.first_counter = counter;
    known_.after_first_counter = after;
  } else if (!after.is_quiet_since(known_.before_counter)) {
    known_.renumbered.push_back({known_.counter, counter, after});
    if (known_.renumbered.size() > kMostRanges) merge_closest();
  }
  known_.counter = counter;
  known_.before_counter = before;
}

// That makes the fewest good items miss.
void Renumberings::merge_closest() {
  const auto gap_before = [](auto range) { return range->above - std::prev(range)->up_to; };
  auto closest = known_.renumbered.begin() + 1;
  for (auto range = closest; range != known_.renumbered.end(); ++range) {
    if (gap_before(range) < gap_before(closest)) closest = range;
  }
  *std::prev(closest) = {std::prev(closest)->above, closest->up_to};
  known_.renumbered.erase(closest);
}

Renumberings::Verdict Renumberings::judge(uint64_t cas, const Floor& floor) const {
  const std::lock_guard lock(mutex_);
  if (known_.before_counter.pid == 0 || known_.before_counter.pid != floor.tally.pid || floor.cas > known_.counter)
    return {false, floor.tally};
  if (cas > known_.counter) return {false, known_.before_counter};
  if (cas <= known_.first_counter) return {!known_.after_first_counter.is_quiet_since(floor.tally)};
  const auto range = std::ranges::lower_bound(known_.renumbered, cas, {}, &Range::up_to);
  if (range == known_.renumbered.end() || range->above >= cas) return {};
  // Another proxy may have laid the floor between the two readings, when the mover had finished.
  return {floor.cas <= range->above || !range->after.is_quiet_since(floor.tally)};
}

}  // namespace ketamux::freshness
