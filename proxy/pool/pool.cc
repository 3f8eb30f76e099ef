#include "proxy/pool/pool.h"

#include <algorithm>

#include "proxy/pool/flush.h"
#include "proxy/pool/key_places.h"
#include "proxy/protocol/cas.h"
#include "proxy/protocol/own_keys.h"

namespace ketamux::pool {
namespace {

using protocol::Verb;

// Whether each key's places are its homes, all in one stage and with no floor.
bool is_settled(const LinkedView& view) {
  const auto is_unsettled = [](const auto& entry) {
    return entry.second.floor_over_all || entry.second.refilling_since;
  };
  const PoolView& pool = *view.pool;
  return !view.is_bridge() && pool.warm_ups.empty() && pool.placement.is_full && pool.past.empty() &&
         std::ranges::none_of(pool.servers, is_unsettled);
}

// What the slow path may yet take: its coroutines, its lock, and a call for each place. Large values are not copied.
size_t slow_path_bytes(const Request& request, size_t places) {
  constexpr size_t kFixed = 2048;
  constexpr size_t kPerCall = 256;
  const size_t copied = request.data.size() < net::kLargeBytes ? request.data.size() : 0;
  return kFixed + places * (kPerCall + request.footprint() + copied);
}

}  // namespace

void Pool::route_by(const Snapshot& snapshot, size_t index) {
  keeper_.route_by(snapshot, index);
  const LinkedView& view = *keeper_.current();
  if (view.number == view_number_) return;
  view_number_ = view.number;
  has_replicas_ = view.settings.ring.replicas > 1;
  most_places_ = std::min(view.settings.ring.replicas * (1 + view.pool->warm_ups.size()), view.links.size());
  is_settled_ = is_settled(view);
  is_plain_ = is_settled_ && !has_replicas_;
  has_changed_homes_ = view.pool->has_changed_homes;
  ring_ = &view.pool->placement.ring;
  reads_fail_as_misses_ = view.settings.read_errors == conf::ReadErrors::miss;
  member_links_.clear();
  for (const ServerId id : view.pool->placement.servers) member_links_.push_back(view.links.at(id).get());
  replica_reads_.route_by(view, is_settled_ ? &member_links_ : nullptr);
}

bool Pool::needs_care(const Request& request) const {
  if (request.writes() && (!writes_.empty() || request.key().starts_with(protocol::kOwnPrefix))) return true;
  if (request.verb == Verb::mg) return has_changed_homes_ && !cas_token_in(request.command()).empty();
  return request.verb == Verb::flush_all;
}

[[gnu::flatten]] void Pool::submit(Request& request, Caller& caller) {
  request.requester = request.caller = &caller;
  request.fails_as_miss = reads_fail_as_misses_;
  const bool is_common_read = request.reading != protocol::Reading::particular;
  if (is_plain_ && !keeper_.holds_writes() && (is_common_read || !needs_care(request))) {
    Link& link = *member_links_[ring_->owner(request.hashed_key())];
    if (link.journal().is_clear(view_number_) && !link.refusal(request.arrived)) return link.send(request);
  }
  has_replicas_&& is_common_read ? submit_to_replica(request, caller) : submit_with_care(request, caller);
}

// A miss would send the read on, so it counts as the slow path from the start.
[[gnu::noinline, gnu::flatten]] void Pool::submit_to_replica(Request& request, Caller& caller) {
  caller.on_slow_path(request, slow_path_bytes(request, most_places_));
  replica_reads_.submit(request);
}

[[gnu::noinline]] void Pool::submit_with_care(Request& request, Caller& caller) {
  if (request.writes() && protocol::is_own_key(request.key())) return caller.on_failure(request, Failure::own_key);
  const LinkedView& view = *keeper_.current();
  if (request.verb == Verb::flush_all) {
    caller.on_slow_path(request, slow_path_bytes(request, view.links.size()));
    return tasks_.start(flush(keeper_, request));
  }
  size_t places = most_places_;
  if (!has_replicas_) {
    Places found;
    const bool is_crossing = view.find_places(request.key(), found);
    if (!is_crossing && send_if_plain(request, found)) return;
    places = found.all.size();
  }
  caller.on_slow_path(request, slow_path_bytes(request, places));
  if (!request.writes()) return tasks_.start(read(keeper_, request, nullptr, {}));
  if (!has_replicas_ || !send_to_replicas_if_plain(request)) writes_.add(request, caller);
}

bool Pool::send_to_replicas_if_plain(Request& request) {
  const LinkedView& view = *keeper_.current();
  if (request.effect != protocol::Effect::overwrites || view.is_in_fleet() || writes_.has(request.hashed_key()))
    return false;
  request.config_number = view.config_number;
  ReplicaWrites::Replicas replicas;
  if (is_settled_) {
    for (const size_t member : ring_->owners(request.hashed_key())) replicas.push_back(member_links_[member]);
    return replica_writes_.try_send(request, replicas);
  }
  const Places places = places_of(*view.pool, request.key());
  if (places.all.empty() || !places.other_homes.empty()) return false;
  for (const Place& place : places.all) {
    Link& link = *view.links.at(place.server);
    const bool must_note_key = place.floor.notes_keys && trust_in(view, link, place, request.key()) != Trust::whole;
    if (place.stage != 0 || !place.is_owner || must_note_key) return false;
    replicas.push_back(&link);
  }
  return replica_writes_.try_send(request, replicas);
}

bool Pool::send_if_plain(Request& request, const Places& places) {
  const LinkedView& view = *keeper_.current();
  if (places.all.size() != 1) return false;
  const Place& place = places.all[0];
  Link& link = *view.links.at(place.server);
  if (link.refusal(request.arrived) || !cas_token_in(request.command()).empty()) return false;
  // During a hand-over only a reply with a value is sure to show a placeholder.
  if (keeper_.holds_writes() && (request.writes() || !is_retrieval(request.verb))) return false;
  if (request.writes() && writes_.has(request.hashed_key())) return false;
  if (request.writes() && view.is_in_fleet() && !places.displaced_homes.empty()) return false;

  if (!aim_plainly(request, view, link, place)) return false;
  if (request.writes()) {
    for (const ServerId home : places.other_homes) view.links.at(home)->journal().record(request.key());
  } else if (has_lost_its_home(view, places.other_homes)) {
    request.note_miss_cause(stats::Miss::backend_down);
  }
  link.send(request);
  return true;
}

}  // namespace ketamux::pool
