#include "proxy/control/views/seniority.h"

#include <algorithm>
#include <set>

#include "proxy/control/views/placements.h"

namespace ketamux::control {
namespace {

using pool::PoolView;
using pool::ServerId;

// Those that are up, and are owners or sources.
std::set<ServerId> serving(const PoolView& view) {
  std::set<ServerId> servers = serving_in(view, view.placement);
  for (const pool::WarmUp& warm_up : view.warm_ups) servers.merge(serving_in(view, warm_up.sources));
  return servers;
}

}  // namespace

pool::Ordinal next_ordinal(const PoolView& view) {
  pool::Ordinal last = view.ring_began;
  for (const auto& entry : view.servers) last = std::max(last, entry.second.joined);
  for (const pool::WarmUp& warm_up : view.warm_ups) last = std::max(last, warm_up.ring_ended);
  return last + 1;
}

// Proxies that are in no fleet see different changes, and can agree only on the order of the ring.
void update_seniority(const PoolView& last, const PoolReport& report, PoolView& next) {
  const bool has_order = next.spreads_keys() && !next.has_other_proxies;
  const pool::Ordinal now = next_ordinal(last);
  if (has_order) next.ring_began = next.placement == last.placement ? last.ring_began : now;

  const std::set<ServerId> served = serving(last);
  const std::set<ServerId> serves = serving(next);
  const bool refills = has_order && report.layout->settings.replicas > 1;
  for (auto& [id, server] : next.servers) {
    const auto before = last.servers.find(id);
    const bool is_new = before == last.servers.end();
    const bool has_lost_items = !is_new && ((before->second.process && server.process != before->second.process) ||
                                            server.last_overflow > before->second.last_overflow);
    if (is_new || has_lost_items || (serves.contains(id) && !served.contains(id))) {
      server.joined = now;
      if (!is_new) server.refilling_since = report.now;
    }
    if (!has_order) server.joined = 0;
    if (server.refilling_since && (!refills || end_of_refill(*server.refilling_since, report.warm_up) <= report.now))
      server.refilling_since.reset();
  }
}

}  // namespace ketamux::control
