#include "proxy/pool/pool.h"

#include <algorithm>

#include "proxy/pool/flush.h"
#include "proxy/pool/key_places.h"
#include "proxy/pool/read.h"
#include "proxy/protocol/cas.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::pool {
namespace {

using protocol::Effect;
using protocol::Verb;

bool is_plain(const shared::PoolView& view) {
  const auto has_floor = [](const auto& entry) { return static_cast<bool>(entry.second.floor_over_all); };
  return !view.spreads_keys() && view.placement.is_full && view.past.empty() &&
         std::ranges::none_of(view.servers, has_floor);
}

// What a detour may yet take: its coroutines, its lock, and a call for each place. Large values are not copied.
size_t detour_bytes(const Request& request, size_t places) {
  constexpr size_t kFixed = 2048;
  constexpr size_t kPerCall = 256;
  const size_t copied = request.data.size() < net::kLargeBytes ? request.data.size() : 0;
  return kFixed + places * (kPerCall + request.footprint() + copied);
}

}  // namespace

void Pool::route_by(const shared::Snapshot& snapshot, size_t index) {
  keeper_.route_by(snapshot, index);
  const LinkedView& view = *keeper_.current();
  if (view.number == view_number_) return;
  view_number_ = view.number;
  is_plain_ = is_plain(*view.pool) && !view.is_bridge();
  has_changed_homes_ = view.pool->has_changed_homes;
  ring_ = &view.pool->placement.ring;
  reads_fail_as_misses_ = view.settings.read_errors == conf::ReadErrors::miss;
  member_links_.clear();
  for (const shared::ServerId id : view.pool->placement.servers) member_links_.push_back(view.links.at(id).get());
}

bool Pool::needs_care(const Request& request) const {
  if (request.writes() && request.key().starts_with("ketamux:")) return true;
  if (request.verb == Verb::mg) return has_changed_homes_ && !cas_token_in(request.command()).empty();
  return request.verb == Verb::flush_all;
}

[[gnu::flatten]] void Pool::submit(Request& request, Caller& caller) {
  request.requester = &caller;
  request.fails_as_miss = reads_fail_as_misses_;
  if (is_plain_ && !needs_care(request) && !keeper_.holds_writes() && (writes_.empty() || !request.writes())) {
    Link& link = *member_links_[ring_->owner(request.key())];
    if (link.journal().is_clear(view_number_) && !link.refusal(request.arrived)) return link.send(request);
  }
  submit_with_care(request, caller);
}

[[gnu::noinline]] void Pool::submit_with_care(Request& request, Caller& caller) {
  if (request.writes() && protocol::is_own_key(request.key())) return caller.on_failure(request, Failure::own_key);
  const LinkedView& view = *keeper_.current();
  if (request.verb == Verb::flush_all) {
    caller.on_detour(request, detour_bytes(request, view.links.size()));
    return tasks_.start(flush(keeper_, request));
  }
  size_t places = std::min(view.settings.ring.replicas * (1 + view.pool->warm_ups.size()), view.links.size());
  if (view.settings.ring.replicas == 1) {
    shared::Places found;
    const bool is_crossing = view.find_places(request.key(), found);
    if (!is_crossing && send_if_plain(request, found)) return;
    places = found.all.size();
  }
  caller.on_detour(request, detour_bytes(request, places));
  request.writes() ? writes_.add(request, caller) : tasks_.start(read(keeper_, request, caller));
}

bool Pool::send_if_plain(Request& request, const shared::Places& places) {
  const LinkedView& view = *keeper_.current();
  if (places.all.size() != 1) return false;
  const Place& place = places.all[0];
  Link& link = *view.links.at(place.server);
  if (link.refusal(request.arrived) || !cas_token_in(request.command()).empty()) return false;
  // During a hand-over only a reply with a value is sure to show a reservation.
  if (keeper_.holds_writes() && (request.writes() || !is_retrieval(request.verb))) return false;
  if (request.writes() && writes_.has(request.key())) return false;
  if (request.writes() && view.is_in_fleet() && !places.displaced_homes.empty()) return false;

  const Trust trust = trust_in(view, link, place, request.key());
  const bool cas_is_enough = !place.floor.notes_keys && request.effect != Effect::builds_on;
  if (trust != Trust::whole && !(trust == Trust::by_cas && cas_is_enough)) return false;
  if (request.writes()) {
    for (const shared::ServerId home : places.other_homes) view.links.at(home)->journal().record(request.key());
  } else if (trust == Trust::by_cas) {
    request.floor = place.floor.cas;
  }
  request.cas_offset = place.cas_offset;
  link.send(request);
  return true;
}

}  // namespace ketamux::pool
