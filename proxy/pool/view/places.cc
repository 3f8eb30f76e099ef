#include "proxy/pool/view/places.h"

#include <algorithm>

namespace ketamux::pool {
namespace {

bool is_owner(const ring::Ring& ring, const Placement& placement, std::string_view key, ServerId server) {
  if (placement.layout->settings.replicas == 1) {
    const size_t owner = ring.owner(key);
    return owner != ring::kNobody && placement.servers[owner] == server;
  }
  return std::ranges::any_of(ring.owners(key), [&](size_t owner) { return placement.servers[owner] == server; });
}

// Whether the server got every write of the key throughout the epoch: as a place, or as a home through its journal.
bool got_every_write(const Epoch& then, const PoolView& now, std::string_view key, ServerId server) {
  if (then.keys != now.keys && !then.keys->covers(key) && now.keys->covers(key)) return false;
  const auto was_place = [&](const Placement& each) { return is_owner(each.ring, each, key, server); };
  const Placement& placement = then.placement;
  return is_owner(placement.layout->ring, placement, key, server) || (!placement.is_full && was_place(placement)) ||
         std::ranges::any_of(then.sources, was_place);
}

freshness::Floor floor_of(const PoolView& view, std::string_view key, ServerId server) {
  for (const Epoch& then : view.past) {
    const auto floor = then.floors.find(server);
    if (floor != then.floors.end() && !got_every_write(then, view, key, server)) return floor->second;
  }
  return {};
}

class PlaceFinder {
 public:
  PlaceFinder(const PoolView& view, std::string_view key, Places& places) : view_(view), key_(key), places_(places) {}

  // Rings come oldest first, and a server keeps the place that it got first.
  void add_owners(const Placement& placement) {
    const bool is_present = &placement == &view_.placement;
    for (const size_t member : placement.ring.owners(key_)) {
      const ServerId server = placement.servers[member];
      if (server == ServerId::none) continue;
      const size_t known = index_of(server);
      if (known == places_.all.size()) add(placement, member);
      places_.all[known].is_owner = is_present;
    }
    ++rings_;
  }

  void put_in_stages() {
    const size_t count = places_.all.size();
    for (size_t next = 1; next < count; ++next) {
      for (size_t i = next; i > 0 && ranks_[i] < ranks_[i - 1]; --i) {
        std::swap(ranks_[i], ranks_[i - 1]);
        std::swap(places_.all[i], places_.all[i - 1]);
      }
    }
    for (size_t i = 1; i < count; ++i)
      places_.all[i].stage = static_cast<uint8_t>(places_.all[i - 1].stage + (ranks_[i] == ranks_[i - 1] ? 0 : 1));
  }

  void add_other_homes() {
    for (const size_t member : view_.placement.layout->ring.owners(key_)) {
      const ServerId home = view_.placement.servers[member];
      if (index_of(home) != places_.all.size()) continue;
      places_.other_homes.push_back(home);
      if (view_.placement.live[member] && view_.servers.at(home).is_up) places_.displaced_homes.push_back(home);
    }
  }

 private:
  using Rank = std::pair<Time, size_t>;  // since when it is refilled, and the first ring that has it

  [[nodiscard]] size_t index_of(ServerId server) const {
    return std::ranges::find(places_.all, server, &Place::server) - places_.all.begin();
  }

  void add(const Placement& placement, size_t member) {
    const ServerId id = placement.servers[member];
    const ServerView& server = view_.servers.at(id);
    const ring::Layout& layout = *placement.layout;
    const bool is_single_home =
        layout.settings.replicas == 1 && (placement.is_full || layout.ring.owner(key_) == member);
    places_.all.push_back({.server = id,
                           .floor = later_of(floor_of(view_, key_, id), server.floor_over_all),
                           .cas_offset = is_single_home ? 0 : server.cas_offset});
    ranks_.push_back({server.refilling_since.value_or(Time::min()), rings_});
  }

  const PoolView& view_;
  std::string_view key_;
  Places& places_;
  ring::Few<Rank, kMostPlaces> ranks_;
  size_t rings_ = 0;
};

}  // namespace

Places places_of(const PoolView& view, std::string_view key) {
  Places places;
  PlaceFinder finder(view, key, places);
  for (const WarmUp& warm_up : view.warm_ups) finder.add_owners(warm_up.sources);
  finder.add_owners(view.placement);
  finder.put_in_stages();
  if (!view.placement.is_full) finder.add_other_homes();
  return places;
}

ring::Few<const Place*, kMostPlaces> order_of_asking(std::span<const Place> places, bool is_in_fleet) {
  ring::Few<const Place*, kMostPlaces> order;
  for (const Place& place : places) {
    if (place.is_owner || is_in_fleet) order.push_back(&place);
  }
  for (size_t i = places.size(); order.size() < places.size() && i-- > 0;) {
    if (!places[i].is_owner) order.push_back(&places[i]);
  }
  return order;
}

bool narrow_to_bridge(Places& places, const PoolView& view, const PoolView* next, std::string_view key) {
  if (next == &view) return false;
  const bool stays_in_pool = next != nullptr && (next->keys->covers(key) || !view.keys->covers(key));
  const Places after = stays_in_pool ? places_of(*next, key) : Places();
  const auto is_alike = [&](const Place& one, const Place& other) {
    return one.server == other.server && view.servers.at(one.server).is_up == next->servers.at(one.server).is_up;
  };
  // A home that is off the ring has its journal only while the view has it.
  if (stays_in_pool && std::ranges::equal(places.all, after.all, is_alike) &&
      std::ranges::equal(places.other_homes, after.other_homes) &&
      std::ranges::equal(places.displaced_homes, after.displaced_homes))
    return false;

  Places common;
  for (const Place& place : places.all) {
    if (std::ranges::any_of(after.all, [&](const Place& other) { return is_alike(place, other); }))
      common.all.push_back(place);
  }
  places.all = common.all;
  return true;
}

}  // namespace ketamux::pool
