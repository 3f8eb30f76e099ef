#include "proxy/control/views/next_view.h"

#include <algorithm>
#include <set>

#include "proxy/control/views/placements.h"
#include "proxy/control/views/seniority.h"
#include "proxy/control/views/warm_ups.h"

namespace ketamux::control {
namespace {

using pool::Placement;
using pool::PoolView;
using pool::ServerId;
using pool::ServerView;

bool has_same_homes(const Placement& last, const PoolReport& report) {
  return last.has_layout(*report.layout) && last.servers == report.members;
}

bool is_same_ring(const PoolView& last, const PoolReport& report) {
  return has_same_homes(last.placement, report) && last.placement.live == report.live() && last.keys == report.keys;
}

void add_servers(PoolView& next, const Placement& placement, const PoolReport& report, const PoolView* last) {
  for (size_t i = 0; i < placement.servers.size(); ++i) {
    const ServerId id = placement.servers[i];
    if (id == ServerId::none || next.servers.contains(id)) continue;
    const ServerReport& news = report.servers.at(id);
    // What was known stands until the server has been asked again.
    ServerView& server = next.servers[id] =
        last != nullptr && last->servers.contains(id) ? last->servers.at(id) : ServerView();
    server.address = news.address;
    server.host_name = news.host_name;
    server.name = placement.layout->members[i].name;
    server.state = news.state;
    server.endpoint = news.endpoint;
    server.is_up = news.is_fit;
    server.identity = news.identity;
    server.last_loss = std::max(server.last_loss, news.last_loss);
    if (!news.abilities) continue;
    server.process = news.process;
    server.keeps_board = news.abilities->can_keep_board();
    server.version = news.abilities->version;
    server.is_proxy = news.abilities->is_proxy;
  }
}

// A native ring takes 64 KB for each member. The earlier ones keep only the points that the present one lacks.
void share_points(PoolView& view) {
  const pool::LayoutPtr& present = view.placement.layout;
  std::map<pool::LayoutPtr, pool::LayoutPtr> replacements;
  for_each_earlier_placement(view, [&](Placement& placement) {
    pool::LayoutPtr& layout = replacements[placement.layout];
    if (!layout)
      layout = placement.has_layout(*present)
                   ? present
                   : std::make_shared<ring::Layout>(placement.layout->borrowing_from(*present));
    placement = Placement(layout, placement.servers, placement.live);
  });
}

}  // namespace

PoolView first_view(const PoolReport& report) {
  PoolView view{Placement(report.layout, report.members, report.layout->full()), report.keys};
  add_servers(view, view.placement, report, nullptr);
  // The keys of a pool that is added have been in another.
  if (report.is_serving) view.first_homes = {view.placement, std::make_shared<pool::RoutedKeys>()};
  return view;
}

PoolView next_view(const PoolView& last, const PoolReport& report) {
  const bool is_same = is_same_ring(last, report);
  PoolView next{is_same ? last.placement : Placement(report.layout, report.members, report.live()), report.keys};
  const std::set<ServerId> promoted = update_warm_ups(last, report, next);
  add_servers(next, next.placement, report, &last);
  for (const pool::WarmUp& warm_up : next.warm_ups) add_servers(next, warm_up.sources, report, &last);

  for (auto& [id, server] : next.servers) server.joined = promoted.contains(id) ? 0 : server.joined;
  update_seniority(last, report, next);
  next.first_homes = last.first_homes;
  if (!next.first_homes && report.is_serving &&
      (!has_same_homes(last.placement, report) || next.keys->gains_over(*last.keys)))
    next.first_homes = {{last.placement.layout, last.placement.servers, last.placement.layout->full()}, last.keys};
  if (next.placement.layout != last.placement.layout) share_points(next);
  find_acting_homes(next);

  next.has_changed_homes = last.has_changed_homes || !has_same_homes(last.placement, report) ||
                           last.keys != next.keys || report.distrusts_all;
  return next;
}

size_t bytes_of_rings(const pool::View& view) {
  std::set<const void*> counted;
  size_t bytes = 0;
  const auto count = [&](const Placement& placement) {
    if (counted.insert(placement.layout->ring.storage()).second) bytes += placement.layout->bytes();
  };
  for (const auto& pool : view.pools) {
    count(pool->placement);
    for_each_earlier_placement(*pool, count);
    for (const pool::Epoch& then : pool->standing->epochs) std::ranges::for_each(then.rings, count);
  }
  return bytes;
}

}  // namespace ketamux::control
