#include "proxy/pool/key_places.h"

#include "proxy/protocol/cas.h"

namespace ketamux::pool {

freshness::Evidence evidence_on(const LinkedView& view, const Link& link, const Place& place, std::string_view key) {
  return {key,
          static_cast<uint64_t>(place.server),
          place.floor.at(place.process),
          link.journal().standing_of(key, view.number),
          view.cleared_keys.get(),
          link.server().renumberings};
}

bool has_lost_its_home(const LinkedView& view, std::span<const ServerId> other_homes) {
  const auto is_down = [&](ServerId home) { return !view.links.at(home)->is_up(); };
  return view.settings.ring.replicas == 1 && std::ranges::any_of(other_homes, is_down);
}

bool aim_plainly(Request& request, const LinkedView& view, Link& link, Place place) {
  // A restart ends the floor, and only an open connection shows that there has been none.
  if (place.floor && !link.lanes().lane(request.is_bulky).exchange().is_greeted()) return false;
  if (place.floor) place.process = link.process(request.is_bulky);
  const Trust trust = judge(evidence_on(view, link, place, request.key()));
  const bool cas_is_enough = !place.floor.notes_keys && (!request.writes() || is_set(request.command()));
  if (trust != Trust::whole && !(trust == Trust::by_cas && cas_is_enough)) return false;
  if (trust == Trust::by_cas && !request.writes()) request.floor = place.floor.cas;
  request.cas_offset = place.cas_offset;
  return true;
}

KeyPlaces::KeyPlaces(ViewKeeper& keeper, HashedKey key, net::Time arrived, bool is_bulky, Placeholders placeholders)
    : keeper_(keeper),
      view_(keeper.current()),
      key_(key.text),
      arrived_(arrived),
      hash_(key.hash),
      is_bulky_(is_bulky),
      placeholders_(placeholders),
      places_(keeper.memory()) {
  Places places;
  is_crossing_ = keeper.find_places(key_, places);
  places_.assign(places.all.begin(), places.all.end());
  is_disputed_ = places.is_disputed;
  other_homes_ = places.other_homes;
  displaced_homes_ = places.displaced_homes;
  note_restarts();
}

void KeyPlaces::note_restarts() {
  for (Place& place : places_) place.process = link(place).process(is_bulky_);
}

Trust KeyPlaces::trust(const Place& place, std::optional<uint64_t> cas,
                       std::optional<freshness::MoverTally> tally) const {
  freshness::Evidence evidence = evidence_on(*view_, link(place), place, key_);
  if (overlooks_journal_) evidence.standing = {};
  return judge(evidence, cas, tally);
}

Fitness KeyPlaces::fitness(const Place& place) const {
  if (refusal(place)) return Fitness::unreachable;
  const Trust trusted = trust(place);
  if (trusted == Trust::in_doubt) return Fitness::in_doubt;
  // Until a follower has its floor, that would hide even the writes that it ran itself.
  if (trusted == Trust::stale || (place.floor.is_contested() && !is_disputed_)) return Fitness::stale;
  return places_.size() > 1 && has_restarted(place) ? Fitness::restarted : Fitness::fit;
}

const Place* KeyPlaces::primary(const PlaceSet& failed) const {
  if (!view_->is_alone() || places_.size() < 2) return places_.empty() || !failed.empty() ? nullptr : places_.data();
  const Place* best = nullptr;
  Fitness best_fitness = Fitness::unreachable;
  for (const Place& place : places_) {
    if (failed.contains(place.server)) continue;
    const Fitness its = fitness(place);
    if (its == Fitness::fit) return &place;
    if (best != nullptr && its >= best_fitness) continue;
    best = &place;
    best_fitness = its;
  }
  return best;
}

const Place* KeyPlaces::returned_home(const Place& primary) const {
  if (!primary.is_stand_in) return nullptr;
  const auto home = std::ranges::find_if(
      places_, [&](const Place& place) { return is_returned_home(place, primary) && fitness(place) == Fitness::fit; });
  return home == places_.end() ? nullptr : &*home;
}

// Even the first place follows another for single keys, while it is a stand-in, has restarted or is to be repaired.
bool KeyPlaces::may_hold_placeholder(const Place& place) const {
  if (placeholders_ != Placeholders::unexpected) return placeholders_ == Placeholders::expected;
  if (&place != places_.data() || is_crossing_ || is_soon_after_change_) return true;
  return places_.size() > 1 && (place.is_stand_in || has_restarted(place) || standing(place).stamp != 0);
}

Call KeyPlaces::forward(const Place& place, Request& original, uint64_t floor) {
  protocol::Line line;
  protocol::Command command = original.command();
  if (const auto token = protocol::parse_digits(cas_token_in(command))) {
    // `mg C` says "unchanged" for a token that matches, so one of an earlier home must never be tried.
    command = command.verb == protocol::Verb::mg && view_->pool->has_changed_homes
                  ? without_cas_token(command, line)
                  : with_number(command, cas_token_in(command), protocol::shifted(*token, -place.cas_offset), line);
  } else if (is_set(command) && (is_disputed_ || (view_->is_alone() && trust(place) == Trust::in_doubt))) {
    // In a doubt no later read would get this item, and a late append or incr could change it for one that is under
    // way.
    command = as_expired(command, line);
  }
  Call call = make_call(command);
  call.fetch_for(original);
  call.request().data.append_copy_of(original.data);
  call.request().floor = floor;
  call.request().placeholders = placeholders_;
  call.request().needs_cas = !original.writes();
  call.request().cas_offset = place.cas_offset;
  return start(place, std::move(call));
}

Call KeyPlaces::write(const Place& place, const protocol::Command& command) { return start(place, make_call(command)); }

Call KeyPlaces::store(const Place& place, const protocol::Store& store, const net::Buffer& value) {
  protocol::Line line;
  Call call = make_call(store_command(key_, store, line));
  call.request().data.append_copy_of(value);
  call.request().is_bulky = is_bulky_ || value.size() >= kBulkyBytes;
  return start(place, std::move(call));
}

Call KeyPlaces::housekeep(const Place& place, const protocol::Command& command) {
  Call call = make_call(command);
  call.request().is_housekeeping = true;
  return start(place, std::move(call));
}

Call KeyPlaces::make_call(const protocol::Command& command) const {
  Call call(keeper_.worker().thread, command, {hash_, command.key});
  call.request().arrived = arrived_;
  call.request().is_bulky = is_bulky_;
  return call;
}

Call KeyPlaces::start(const Place& place, Call call) const {
  Request& request = call.request();
  request.server = static_cast<uint64_t>(place.server);
  request.process = place.process;
  const std::optional<Failure> failure = refusal(place);
  if (!failure) {
    link(place).start(call);
    return call;
  }
  if (!request.is_housekeeping) count_failure(place, *failure);
  if (!request.is_housekeeping && request.writes() && !fails_harmlessly(request.command())) journal(place);
  call.fail(*failure);
  return call;
}

freshness::Journal::Stamp KeyPlaces::stamp(const Place& place) const {
  const freshness::Journal::Standing its = standing(place);
  return its.kind == freshness::Journal::Standing::Kind::in_doubt ? 0 : its.stamp;
}

void KeyPlaces::note_cleared(const Place& place, freshness::Journal::Stamp stamp) const {
  if (stamp != 0) link(place).journal().deleted(key_, stamp);
  if (place.floor.notes_keys) view_->cleared_keys->add(static_cast<uint64_t>(place.server), place.floor, key_);
}

// A source that is down is out of service, and so fails nobody.
void KeyPlaces::count_failure(const Place& place, Failure failure) const {
  if (place.is_owner || link(place).is_up()) link(place).count_failure(failure);
}

void KeyPlaces::journal_all() const {
  if (is_disputed_ && !view_->is_alone()) return;  // another proxy may be writing it at any of them
  for (const Place& place : places_) journal(place);
  for (const ServerId home : other_homes_) view_->links.at(home)->journal().record(key_);
}

void KeyPlaces::clear_other_homes(base::PooledVector<Removal>& removals) {
  for (const ServerId home : other_homes_) {
    if (!displaced_homes_.contains(home)) view_->links.at(home)->journal().record(key_);
  }
  clear_displaced_homes(removals);
}

void KeyPlaces::clear_displaced_homes(base::PooledVector<Removal>& removals) {
  for (const ServerId home : displaced_homes_) {
    const Place place{.server = home};
    removals.push_back({&link(place), write(place, protocol::delete_command)});
  }
}

}  // namespace ketamux::pool
