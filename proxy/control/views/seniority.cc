#include "proxy/control/views/seniority.h"

#include <algorithm>
#include <set>

#include "proxy/control/views/placements.h"

namespace ketamux::control {

using pool::PoolView;
using pool::ServerId;

namespace {

void end_refills(const PoolReport& report, PoolView& next) {
  const bool refills = next.spreads_keys() && report.layout->settings.replicas > 1;
  for (auto& [id, server] : next.servers) {
    const bool is_filled = !refills || server.joined <= next.copied_up_to;
    if (server.refilling_since && (is_filled || end_of_refill(*server.refilling_since, report.warm_up) <= report.now))
      server.refilling_since.reset();
  }
}

// A server that has restarted in service holds what has been written since, and a new one holds nothing.
void rank_new_ones_last(const PoolView& last, pool::Ordinal now, PoolView& next) {
  for (auto& [id, server] : next.servers) {
    if (!last.servers.contains(id)) server.joined = now + 1;
  }
}

}  // namespace

void update_seniority(const PoolView& last, const PoolReport& report, PoolView& next) {
  const bool has_order = next.spreads_keys();
  const pool::Ordinal now = last_ordinal(last) + 1;
  if (!has_order) next.copied_up_to = 0;
  if (has_order) next.ring_began = next.placement == last.placement ? last.ring_began : now;

  const std::set<ServerId> served = serving(last);
  const std::set<ServerId> serves = serving(next);
  bool has_any_restarted = false;
  for (auto& [id, server] : next.servers) {
    const auto before = last.servers.find(id);
    const bool is_new = before == last.servers.end();
    // Only a process that this proxy has just met counts, or two that see different ones would never agree.
    const bool is_new_process = is_new || server.process != before->second.process || !server.ranked_process;
    const bool has_restarted = is_new_process && server.ranked_process && server.process != server.ranked_process;
    has_any_restarted = has_any_restarted || (has_restarted && served.contains(id));
    if (is_new_process) server.ranked_process = server.process;
    const bool has_lost_items = !is_new && (has_restarted || server.last_loss > before->second.last_loss);
    if (is_new || has_lost_items || (serves.contains(id) && !served.contains(id))) {
      server.joined = now;
      if (!is_new) server.refilling_since = report.now;
    }
    if (!has_order) server.joined = 0;
  }
  if (has_order && has_any_restarted) rank_new_ones_last(last, now, next);
  end_refills(report, next);
}

}  // namespace ketamux::control
