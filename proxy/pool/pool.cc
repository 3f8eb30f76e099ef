#include "proxy/pool/pool.h"

#include <algorithm>

#include "proxy/pool/flush.h"
#include "proxy/pool/key_places.h"
#include "proxy/protocol/cas.h"
#include "proxy/protocol/own_keys.h"

namespace ketamux::pool {
namespace {

using protocol::Verb;

// Whether each key's places are its homes, with no floor and none that is being refilled.
bool is_settled(const LinkedView& view) {
  const auto is_refilled = [](const auto& entry) { return entry.second.refilling_since.has_value(); };
  const PoolView& pool = *view.pool;
  const Standing& standing = view.standing();
  return !standing.has_disputes && pool.warm_ups.empty() && pool.placement.is_full && standing.epochs.empty() &&
         standing.floors_over_all.empty() && std::ranges::none_of(pool.servers, is_refilled);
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
  permit_ = view.standing().permit.get();
  has_replicas_ = view.settings.ring.replicas > 1;
  most_places_ = std::min(view.settings.ring.replicas * (1 + view.pool->warm_ups.size()), view.links.size());
  is_settled_ = is_settled(view);
  is_plain_ = is_settled_ && !has_replicas_;
  has_changed_homes_ = view.pool->has_changed_homes;
  shifts_tokens_ = view.pool->first_homes.has_value();
  ring_ = &view.pool->placement.ring;
  reads_fail_as_misses_ = view.settings.read_errors == conf::ReadErrors::miss;
  member_links_.clear();
  for (const ServerId id : view.pool->placement.servers) member_links_.push_back(view.links.at(id).get());
  replica_reads_.route_by(view, is_settled_ ? &member_links_ : nullptr);
}

bool Pool::needs_care(const Request& request) const {
  if ((shifts_tokens_ && deals_in_tokens(request.verb)) || request.placeholders == Placeholders::expected) return true;
  if (request.writes() && (!writes_.empty() || request.key().starts_with(protocol::kOwnPrefix))) return true;
  if (request.verb == Verb::mg) return has_changed_homes_ && !cas_token_in(request.command()).empty();
  return request.verb == Verb::flush_all;
}

[[gnu::flatten]] void Pool::submit(Request& request, Caller& caller) {
  request.requester = request.caller = &caller;
  request.fails_as_miss = reads_fail_as_misses_;
  if (!permit_->seems_to_hold(request.arrived)) return submit_with_care(request, caller);
  if (is_plain_ && !keeper_.is_changing() && (request.reading == protocol::Reading::value || !needs_care(request))) {
    Link& link = *member_links_[ring_->owner(request.hashed_key())];
    if (link.journal().is_clear(view_number_) && !link.refusal(request.arrived)) return link.send(request);
  }
  const bool is_common_read = request.reading != protocol::Reading::particular;
  has_replicas_&& is_common_read ? submit_to_replica(request, caller) : submit_with_care(request, caller);
}

// A miss would send the read on, so it counts as the slow path from the start.
[[gnu::noinline, gnu::flatten]] void Pool::submit_to_replica(Request& request, Caller& caller) {
  request.config_number = keeper_.current()->config_number;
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
    const bool is_crossing = keeper_.find_places(request.key(), found);
    if (!is_crossing && !found.is_disputed && !keeper_.awaits_permit() && send_if_plain(request, found)) return;
    places = found.all.size();
  }
  request.config_number = view.config_number;
  caller.on_slow_path(request, slow_path_bytes(request, places));
  if (!request.writes()) return tasks_.start(read(keeper_, request, nullptr, {}));
  if (places < 2 || !take_shortcut(request)) writes_.add(request, caller);
}

bool Pool::take_shortcut(Request& request) {
  const LinkedView& view = *keeper_.current();
  if (request.effect != protocol::Effect::overwrites || !view.is_alone() || writes_.has(request.hashed_key()))
    return false;
  // A delete's reply tells whether there was an item, so the places must hold nothing else, and the primary lack none.
  const bool deletes = !is_storage(request.verb);
  if (deletes && may_meet_placeholder(request)) return false;
  ReplicaWrites::Targets targets;
  if (is_settled_ && !(view.pool->shifts_tokens_by_key() && deals_in_tokens(request.verb))) {
    for (const size_t member : ring_->owners(request.hashed_key())) {
      Link* const link = member_links_[member];
      targets.push_back({link, link->cas_offset()});
      for (size_t i = targets.size() - 1; i > 0 && link->joined() < targets[i - 1].link->joined(); --i)
        std::swap(targets[i], targets[i - 1]);
    }
    return replica_writes_.try_send(request, targets);
  }
  const Places places = places_of(*view.pool, request.key());
  if (places.all.size() < 2 || places.all.size() > ring::kMostReplicas || !places.other_homes.empty()) return false;
  if (places.is_disputed || (deletes && places.all[0].is_stand_in)) return false;
  for (const Place& place : places.all) {
    Link& link = *view.links.at(place.server);
    const bool needs_whole_trust = place.floor.notes_keys || place.floor.is_contested() || deletes;
    if (needs_whole_trust && judge(evidence_on(view, link, place, request.key())) != Trust::whole) return false;
    targets.push_back({&link, place.cas_offset});
  }
  return replica_writes_.try_send(request, targets);
}

bool Pool::send_if_plain(Request& request, const Places& places) {
  const LinkedView& view = *keeper_.current();
  if (places.all.size() != 1) return false;
  const Place& place = places.all[0];
  Link& link = *view.links.at(place.server);
  const bool must_rewrite_token =
      (place.cas_offset != 0 || request.verb == Verb::mg) && !cas_token_in(request.command()).empty();
  if (link.refusal(request.arrived) || must_rewrite_token) return false;
  // Only a reply with a value is sure to show a placeholder.
  if (may_meet_placeholder(request) && request.reading == protocol::Reading::particular && !is_set(request.command()))
    return false;
  if (request.writes() && writes_.has(request.hashed_key())) return false;
  if (request.writes() && !places.displaced_homes.empty()) return false;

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
