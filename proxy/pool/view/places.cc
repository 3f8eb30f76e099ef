#include "proxy/pool/view/places.h"

#include <algorithm>
#include <tuple>
#include <utility>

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

  // Rings come oldest first. A server has had the key since the first of them in which it is an owner.
  void add_owners(const Placement& placement, Ordinal began, Ordinal ended) {
    const bool is_present = &placement == &view_.placement;
    const ring::Owners owners = placement.ring.owners(key_);
    for (const size_t member : owners) {
      const ServerId server = placement.servers[member];
      if (server == ServerId::none) continue;
      const size_t known = index_of(server);
      if (known == places_.all.size()) add(placement, member, began);
      Place& place = places_.all[known];
      place.is_owner = is_present;
      place.is_first_owner = is_present && member == owners[0];
    }
    last_ring_ended_ = ended;
    is_oldest_ring_ = false;
  }

  void put_in_order() {
    for (size_t next = 1; next < places_.all.size(); ++next) {
      for (size_t i = next; i > 0 && ranks_[i] < ranks_[i - 1]; --i) {
        std::swap(ranks_[i], ranks_[i - 1]);
        std::swap(places_.all[i], places_.all[i - 1]);
      }
    }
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
  using Rank = std::tuple<bool, Ordinal, bool>;  // whether it is down, since when it has the key, whether it stands in

  [[nodiscard]] size_t index_of(ServerId server) const {
    return std::ranges::find(places_.all, server, &Place::server) - places_.all.begin();
  }

  [[nodiscard]] bool is_first_home(ServerId server) const {
    const auto& [placement, keys] = *view_.first_homes;
    const bool is_from_other_pool = keys != view_.keys && view_.keys->covers(key_) && !keys->covers(key_);
    return view_.shifts_tokens_by_key() && !is_from_other_pool &&
           is_owner(placement.layout->ring, placement, key_, server);
  }

  void add(const Placement& placement, size_t member, Ordinal ring_began) {
    const ServerId id = placement.servers[member];
    const ServerView& server = view_.servers.at(id);
    const ring::Layout& layout = *placement.layout;
    const bool is_home = placement.is_full || layout.ring.owners(key_).contains(member);
    const bool keeps_tokens = view_.first_homes ? is_first_home(id) : layout.settings.replicas == 1 && is_home;
    places_.all.push_back({.server = id,
                           .floor = later_of(floor_of(view_, key_, id), server.floor_over_all),
                           .cas_offset = keeps_tokens ? 0 : server.cas_offset,
                           .is_stand_in = !is_home,
                           .is_filling = !is_oldest_ring_ || server.refilling_since});
    const Ordinal gained = is_home ? last_ring_ended_ : std::max(last_ring_ended_, ring_began);
    ranks_.push_back({!server.is_up, std::max(server.joined, gained), !is_home});
  }

  const PoolView& view_;
  std::string_view key_;
  Places& places_;
  ring::Few<Rank, kMostPlaces> ranks_;
  Ordinal last_ring_ended_ = 0;
  bool is_oldest_ring_ = true;
};

}  // namespace

Places places_of(const PoolView& view, std::string_view key) {
  Places places;
  PlaceFinder finder(view, key, places);
  for (const WarmUp& each : view.warm_ups) finder.add_owners(each.sources, each.ring_began, each.ring_ended);
  finder.add_owners(view.placement, view.ring_began, 0);
  finder.put_in_order();
  if (!view.placement.is_full) finder.add_other_homes();
  return places;
}

ring::Few<const Place*, kMostPlaces> order_of_reading(std::span<const Place> places) {
  const auto rank = [](const Place& place) { return place.is_first_owner ? 0 : place.is_owner ? 1 : 2; };
  ring::Few<const Place*, kMostPlaces> order;
  for (const int wanted : {0, 1, 2}) {
    for (const Place& place : places) {
      if (rank(place) == wanted) order.push_back(&place);
    }
  }
  return order;
}

bool Change::moves(std::string_view key) const {
  if (to == from) return false;
  if (leaves_pool(key)) return true;
  const Places before = places_of(*from, key);
  const Places after = places_of(*to, key);
  const auto alike = [this](const Place& one, const Place& other) { return is_alike(one, other); };
  // A home that is off the ring has its journal only while the view has it.
  return !std::ranges::equal(before.all, after.all, alike) ||
         !std::ranges::equal(before.other_homes, after.other_homes) ||
         !std::ranges::equal(before.displaced_homes, after.displaced_homes);
}

bool Change::hands_primary_over(std::string_view key) const {
  if (to == from || leaves_pool(key)) return false;
  const Places before = places_of(*from, key);
  const Places after = places_of(*to, key);
  if (before.all.empty() || after.all.empty() || before.all[0].server == after.all[0].server) return false;
  const auto old_primary = to->servers.find(before.all[0].server);
  return (old_primary == to->servers.end() || old_primary->second.is_up) &&
         std::ranges::count(before.all, after.all[0].server, &Place::server) != 0;
}

void Change::keep_common(Places& places, std::string_view key) const {
  const Places after = leaves_pool(key) ? Places() : places_of(*to, key);
  const auto before = std::exchange(places.all, {});
  for (const Place& place : before) {
    if (std::ranges::any_of(after.all, [&](const Place& other) { return is_alike(place, other); }))
      places.all.push_back(place);
  }
  places.is_in_transit = places.all.empty() && !before.empty() && from->servers.at(before[0].server).is_up;
}

bool Change::leaves_pool(std::string_view key) const {
  return to == nullptr || (from->keys->covers(key) && !to->keys->covers(key));
}

bool Change::is_alike(const Place& before, const Place& after) const {
  return before.server == after.server && from->servers.at(before.server).is_up == to->servers.at(before.server).is_up;
}

}  // namespace ketamux::pool
