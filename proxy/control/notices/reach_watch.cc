#include "proxy/control/notices/reach_watch.h"

namespace ketamux::control {

void ReachWatch::tick(const std::vector<Monitor*>& monitors, net::Duration timeout, net::Duration boot_time) {
  constexpr int kTicksUntilSilent = 4;
  const auto before = std::exchange(overdue_, {});
  for (Monitor* const monitor : monitors) {
    if (!monitor->prober().probing_since()) continue;
    const net::Duration since =
        std::max(*monitor->prober().probing_since(), monitor->board().asked().value_or(net::Duration()));
    const auto known = before.find(monitor);
    const int ticks = known != before.end() && known->second.first == since ? known->second.second + 1 : 1;
    overdue_[monitor] = {since, ticks};
    if (ticks > kTicksUntilSilent && boot_time - since > timeout) monitor->board().note_silence(boot_time - timeout);
  }
}

void ReachWatch::mark_unreachable(const std::vector<Monitor*>& monitors, const Debts& debts, bool has_peers,
                                  net::Duration lease, net::Time now) {
  const auto before = std::exchange(unreachable_since_, {});
  for (Monitor* const monitor : monitors) {
    pool::Server& server = *monitor->server();
    const bool is_in_service = has_peers && monitor->role().is_routed_to;
    const bool is_unreachable = is_in_service && !monitor->health().is_up();
    if (is_unreachable) unreachable_since_[monitor] = before.contains(monitor) ? before.at(monitor) : now;
    server.is_unreachable = is_unreachable && monitor->health().is_failing_probes();
    const bool stays = is_unreachable && now - unreachable_since_[monitor] >= lease * 3 / 4;
    // What it has refused meanwhile must not run when the cut ends.
    if ((server.stays_in_service.exchange(stays) || stays) && is_in_service && !debts.has(monitor->role().identity))
      server.journal.waive();
  }
}

}  // namespace ketamux::control
