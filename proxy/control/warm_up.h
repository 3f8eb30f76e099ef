// The rings that a pool has lately left, whose owners are still asked for the keys that they had. Each has a window of
// time, during which its servers stay monitored even if they are removed.
#pragma once

#include <deque>

#include "proxy/control/roster.h"

namespace ketamux::control {

class WarmUp {
 public:
  // Call it before `history`, which goes with `roster`, changes to `next`.
  void begin(const freshness::History& history, const Roster& roster, const freshness::History::Next& next,
             net::Time now);
  // Ends the windows that are over, and gives up removed servers that may not be what they were. True if it did either.
  bool trim(const Roster& roster, net::Time now);

  [[nodiscard]] bool is_active() const { return !windows_.empty(); }
  // While it is active: when the oldest and the newest window began.
  [[nodiscard]] net::Time first_start() const { return windows_.back().start; }
  [[nodiscard]] net::Time last_start() const { return windows_.front().start; }
  // The sources that the roster does not have.
  [[nodiscard]] Monitors leaving(const Roster& roster) const;
  // With each source numbered by its place in `all`.
  [[nodiscard]] std::vector<routing::Snapshot::SourceRing> source_rings(const Monitors& all) const;

 private:
  struct Window {
    std::shared_ptr<const freshness::History> history;
    Monitors sources;  // for each member; null for one that is no source
    net::Time start;
  };

  std::deque<Window> windows_;  // the newest first
};

}  // namespace ketamux::control
