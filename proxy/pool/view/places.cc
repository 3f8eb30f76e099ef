#include "proxy/pool/view/places.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace ketamux::pool {
namespace {

bool is_owner(const ring::Ring& ring, const Placement& placement, ring::HashedKey key, ServerId server) {
  if (placement.layout->settings.replicas == 1) {
    const size_t owner = ring.owner(key);
    return owner != ring::kNobody && placement.servers[owner] == server;
  }
  return std::ranges::any_of(ring.owners(key), [&](size_t owner) { return placement.servers[owner] == server; });
}

freshness::Floor floor_of(const PoolView& view, ring::HashedKey key, ServerId server) {
  const Standing& standing = *view.standing;
  const auto over_all = standing.floors_over_all.find(server);
  freshness::Floor highest = over_all == standing.floors_over_all.end() ? freshness::Floor() : over_all->second;
  for (const Epoch& then : standing.epochs) {
    const auto floor = then.floors.find(server);
    if (floor == then.floors.end()) continue;
    const freshness::Floor both = both_of(highest, floor->second);
    if (both != highest && !got_every_write(then, view, key, server)) highest = both;
  }
  return highest;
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

  void add_other_homes(const ring::Ring& ring) {
    for (const size_t member : ring.owners(key_)) {
      const ServerId home = view_.placement.servers[member];
      if (index_of(home) != places_.all.size() || places_.other_homes.contains(home)) continue;
      places_.other_homes.push_back(home);
      if (!view_.standing->owed.contains(home)) places_.displaced_homes.push_back(home);
    }
  }

 private:
  using Rank = std::tuple<bool, Ordinal, bool>;  // whether it is down, since when it has the key, whether it stands in

  [[nodiscard]] size_t index_of(ServerId server) const {
    return std::ranges::find(places_.all, server, &Place::server) - places_.all.begin();
  }

  [[nodiscard]] bool is_first_home(ServerId server) const {
    const auto& [placement, keys] = *view_.first_homes;
    const bool is_from_other_pool = keys != view_.keys && view_.keys->covers(key_.text) && !keys->covers(key_.text);
    return view_.shifts_tokens_by_key() && !is_from_other_pool &&
           is_owner(placement.layout->ring, placement, key_, server);
  }

  void add(const Placement& placement, size_t member, Ordinal ring_began) {
    const ServerId id = placement.servers[member];
    const ServerView& server = view_.servers.at(id);
    const ring::Layout& layout = *placement.layout;
    const bool is_home = placement.is_full || layout.ring.owners(key_).contains(member);
    const bool keeps_tokens = view_.first_homes ? is_first_home(id) : layout.settings.replicas == 1 && is_home;
    const std::optional<Placement>& acting = view_.acting_homes;
    places_.all.push_back({.server = id,
                           .floor = floor_of(view_, key_, id),
                           .cas_offset = keeps_tokens ? 0 : server.identity,
                           .is_stand_in = !is_home,
                           .is_acting_home = !is_home && acting && is_owner(acting->ring, *acting, key_, id),
                           .is_filling = !is_oldest_ring_ || server.refilling_since});
    const Ordinal gained = is_home ? last_ring_ended_ : std::max(last_ring_ended_, ring_began);
    ranks_.push_back({!server.is_up, std::max(server.joined, gained), !is_home});
  }

  const PoolView& view_;
  ring::HashedKey key_;
  Places& places_;
  ring::Few<Rank, kMostPlaces> ranks_;
  Ordinal last_ring_ended_ = 0;
  bool is_oldest_ring_ = true;
};

bool is_disputed(const PoolView& view, std::string_view key, const Place& primary) {
  const auto has_other_primary = [&](const auto& rival) {
    const Places theirs = places_of(*rival, key);
    return theirs.all.empty() || theirs.all[0].server != primary.server;
  };
  return view.servers.at(primary.server).is_up &&
         (primary.floor.is_contested() || std::ranges::any_of(view.standing->rivals, has_other_primary));
}

}  // namespace

bool got_every_write(const Epoch& then, const PoolView& now, ring::HashedKey key, ServerId server) {
  if (then.keys && !then.keys->covers(key.text) && now.keys->covers(key.text)) return false;
  if (then.rings.empty()) return true;
  const auto was_place = [&](const Placement& each) { return is_owner(each.ring, each, key, server); };
  const Placement& first = then.rings.front();
  return (!first.is_full && is_owner(first.layout->ring, first, key, server)) ||
         (then.acting_homes && was_place(*then.acting_homes)) || std::ranges::any_of(then.rings, was_place);
}

bool may_lack(const PoolView& view, const Place& follower) {
  const ServerView& server = view.servers.at(follower.server);
  return server.is_up && (follower.is_filling || follower.is_stand_in || server.joined > view.copied_up_to ||
                          has_unfilled_owners(view));
}

Places places_of(const PoolView& view, std::string_view key) {
  Places places;
  PlaceFinder finder(view, key, places);
  for (const WarmUp& each : view.warm_ups) finder.add_owners(each.sources, each.ring_began, each.ring_ended);
  finder.add_owners(view.placement, view.ring_began, 0);
  finder.put_in_order();
  if (!view.placement.is_full) finder.add_other_homes(view.placement.layout->ring);
  if (const Placement* const acting = displaced_acting_homes(view)) finder.add_other_homes(acting->ring);
  if (view.standing->has_disputes && !places.all.empty()) places.is_disputed = is_disputed(view, key, places.all[0]);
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
  if (before.is_disputed != after.is_disputed) return true;
  if (from->standing->is_alone != to->standing->is_alone && before.all.size() > 1) return true;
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

bool Change::keeps_primary(std::string_view key) const {
  const Places before = places_of(*from, key);
  const Places after = places_of(*to, key);
  return !before.all.empty() && !after.all.empty() && before.all[0].server == after.all[0].server;
}

bool Change::keeps(std::span<const ServerId> places, std::string_view key) const {
  const Places before = places_of(*from, key);
  const auto was_place = [&](ServerId id) {
    return std::ranges::any_of(before.all,
                               [id](const Place& each) { return each.server == id && !each.floor.is_contested(); });
  };
  return keeps_primary(key) && !before.is_disputed && from->standing->is_alone == to->standing->is_alone &&
         std::ranges::all_of(places, was_place);
}

bool Change::leaves_pool(std::string_view key) const {
  return to == nullptr || (from->keys->covers(key) && !to->keys->covers(key));
}

bool Change::brings_permit() const { return to != nullptr && from->standing->permit != to->standing->permit; }

bool Change::is_alike(const Place& before, const Place& after) const {
  const ServerView& was = from->servers.at(before.server);
  const ServerView& is = to->servers.at(after.server);
  // With no permit this proxy saw no views. These show whether the key has left the server meanwhile, and come back.
  if (brings_permit() && (before.floor != after.floor || was.joined != is.joined)) return false;
  return before.server == after.server && before.floor.is_contested() == after.floor.is_contested() &&
         was.is_up == is.is_up;
}

}  // namespace ketamux::pool
