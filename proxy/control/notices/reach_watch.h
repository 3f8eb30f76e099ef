// Finds the servers of a pool that this proxy cannot reach, or not soon enough for its lease.
#pragma once

#include "proxy/control/notices/debts.h"

namespace ketamux::control {

class ReachWatch {
 public:
  static constexpr int kTicksInLease = 10;

  // A server that is slow, though never for a whole timeout, must not let the lease run out. Ticks are counted, and not
  // time, since the process may have stood still.
  void tick(const std::vector<Monitor*>& monitors, net::Duration timeout, net::Duration boot_time);
  // Tells the workers of the servers that stay in service although this proxy cannot reach them.
  void mark_unreachable(const std::vector<Monitor*>& monitors, const Debts& debts, bool has_peers, net::Duration lease,
                        net::Time now);
  void forget(const Monitor& monitor) {
    overdue_.erase(&monitor);
    unreachable_since_.erase(&monitor);
  }

 private:
  std::map<const Monitor*, std::pair<net::Duration, int>> overdue_;  // a visit's start, and the ticks since
  std::map<const Monitor*, net::Time> unreachable_since_;
};

}  // namespace ketamux::control
