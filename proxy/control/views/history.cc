#include "proxy/control/views/history.h"

#include <algorithm>

namespace ketamux::control {
namespace {

using freshness::Floor;
using pool::Epoch;
using pool::Placement;
using pool::PoolView;

constexpr size_t kMostEpochs = 8;

// Whether each server with a floor in `older` was the home of at least the keys that it is the home of under these.
bool had_the_homes_of(const Epoch& older, const Placement& placement, const pool::RoutedKeys& keys) {
  if (!older.placement.has_layout(*placement.layout) || keys.gains_over(*older.keys)) return false;
  size_t unmoved = 0;
  for (size_t i = 0; i < placement.servers.size(); ++i) {
    if (older.placement.servers[i] == placement.servers[i]) unmoved += older.floors.count(placement.servers[i]);
  }
  return unmoved == older.floors.size();
}

// If so, `newer` covers every key that `older` does, with a later floor.
bool is_repeated_by(const Epoch& older, const Epoch& newer) {
  const auto was_source = [&](const Placement& sources) { return std::ranges::count(older.sources, sources) != 0; };
  // A server that was removed at the end of `newer` got no floor then, and may still be a source.
  const auto has_later_floor = [&](const auto& entry) { return newer.floors.contains(entry.first); };
  return had_the_homes_of(older, newer.placement, *newer.keys) && older.placement.live == newer.placement.live &&
         std::ranges::all_of(newer.sources, was_source) && std::ranges::all_of(older.floors, has_later_floor);
}

void drop_repeats(std::vector<Epoch>& past) {
  for (size_t newer = 0; newer < past.size(); ++newer) {
    for (size_t older = past.size() - 1; older > newer; --older) {
      if (is_repeated_by(past[older], past[newer])) past.erase(past.begin() + static_cast<ptrdiff_t>(older));
    }
  }
}

// Each way lays a floor over some keys that did not need it, which only costs misses. The cheapest comes first: to
// forget that sources, or else stand-ins, kept up with their keys.
void shorten(PoolView& view) {
  std::vector<Epoch>& past = view.past;
  for (drop_repeats(past); past.size() > kMostEpochs; drop_repeats(past)) {
    const auto warm = std::find_if(past.rbegin(), past.rend(), [](const Epoch& then) { return !then.sources.empty(); });
    const auto outage =
        std::find_if(past.rbegin(), past.rend(), [](const Epoch& then) { return !then.placement.is_full; });
    if (warm != past.rend()) {
      warm->sources.clear();
    } else if (outage != past.rend()) {
      Placement& placement = outage->placement;
      placement = Placement(placement.layout, placement.servers, placement.layout->full());
    } else {
      for (const auto& [id, floor] : past.back().floors) {
        Floor& over_all = view.servers.at(id).floor_over_all;
        over_all = later_of(over_all, floor);
      }
      past.pop_back();
    }
  }
}

void apply_news(Epoch& then, const PoolReport& report, const PoolView& next) {
  for (auto& [id, floor] : then.floors) {
    floor = next.servers.contains(id) ? report.servers.at(id).floor_news.applied_to(floor) : Floor();
  }
  std::erase_if(then.floors, [](const auto& entry) { return !entry.second; });
}

}  // namespace

void end_epoch(const PoolView& last, const PoolReport& report, std::vector<Epoch>& past) {
  Epoch ended{last.placement, {}, last.keys, report.new_floors};
  std::erase_if(ended.floors, [&](const auto& entry) { return !last.servers.contains(entry.first); });
  for (const pool::WarmUp& warm_up : last.warm_ups) ended.sources.push_back(warm_up.sources);
  past.insert(past.begin(), std::move(ended));
}

void update_floors(const PoolView& last, const PoolReport& report, PoolView& next) {
  for (auto& [id, server] : next.servers) {
    Floor floor = server.floor_over_all;
    // The view's own comes first: of two that are the same floor, it is the one whose CAS has been filled in.
    if (last.servers.contains(id)) floor = later_of(last.servers.at(id).floor_over_all, floor);
    if (report.distrusts_all) floor = later_of(floor, report.new_floors.at(id));
    server.floor_over_all = report.servers.at(id).floor_news.applied_to(floor);
  }
  for (Epoch& then : next.past) apply_news(then, report, next);
  const bool has_only_homes = next.placement.is_full && next.warm_ups.empty();
  std::erase_if(next.past, [&](const Epoch& then) {
    return then.floors.empty() || (has_only_homes && had_the_homes_of(then, next.placement, *next.keys));
  });
  shorten(next);
  for (auto& [id, server] : next.servers) {
    for (const Floor& floor : floors_of(next, id)) server.last_serial = std::max(server.last_serial, floor.serial);
  }
}

std::vector<Floor> floors_of(const PoolView& view, pool::ServerId server) {
  std::vector<Floor> floors;
  if (const Floor over_all = view.servers.at(server).floor_over_all) floors.push_back(over_all);
  for (const Epoch& then : view.past) {
    if (const auto floor = then.floors.find(server); floor != then.floors.end()) floors.push_back(floor->second);
  }
  return floors;
}

}  // namespace ketamux::control
