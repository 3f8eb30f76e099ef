// Before 1.6.24, memcached's slab mover gives the items that it moves a new CAS, which lifts a leftover over its floor.
// The server's stats show when the mover has been at work. So each reading of the CAS counter is taken between two
// tallies of those stats, and the ranges of CAS in which they differ are not trusted.
//
// The control thread writes this, and workers read it.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "proxy/freshness/floor.h"
#include "proxy/protocol/stats_reply.h"

namespace ketamux::freshness {

MoverTally tally_in(const protocol::StatsReply& stats);

class Renumberings {
 public:
  // Stored under these names, and those of MoverTally.
  struct Range {
    uint64_t above = 0;
    uint64_t up_to = 0;
    MoverTally after;  // not known once ranges are merged
  };
  struct Readings {
    std::vector<Range> renumbered;  // ascending
    uint64_t first_counter = 0;
    MoverTally after_first_counter;
    uint64_t counter = 0;
    MoverTally before_counter;
  };
  struct Verdict {
    bool may_be_renumbered = false;
    // Set if the CAS is newer than the last reading. It is good if a new tally is quiet since this one.
    std::optional<MoverTally> unless_quiet_since;
  };

  void record(const MoverTally& before, uint64_t counter, const MoverTally& after);
  // Of an item above the floor, which another process may have laid before this one's first reading.
  [[nodiscard]] Verdict judge(uint64_t cas, const Floor& floor) const;
  // For the next process, which would else distrust all that was stored between a floor and any later move.
  [[nodiscard]] Readings save() const {
    const std::lock_guard lock(mutex_);
    return known_;
  }
  void restore(Readings saved) {
    const std::lock_guard lock(mutex_);
    known_ = std::move(saved);
  }

 private:
  void merge_closest();

  mutable std::mutex mutex_;
  Readings known_;
};

}  // namespace ketamux::freshness
