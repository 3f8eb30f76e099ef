#include "proxy/pool/key_places.h"

#include "proxy/protocol/cas.h"

namespace ketamux::pool {

using Standing = freshness::Journal::Standing;

Trust trust_in(const LinkedView& view, const Link& link, const Place& place, std::string_view key) {
  return freshness::trust_in(static_cast<uint64_t>(place.server), place.floor,
                             link.journal().standing_of(key, view.number), view.cleared_keys.get(), key);
}

bool has_lost_its_home(const LinkedView& view, std::span<const ServerId> other_homes) {
  const auto is_down = [&](ServerId home) { return !view.links.at(home)->is_up(); };
  return view.settings.ring.replicas == 1 && std::ranges::any_of(other_homes, is_down);
}

bool aim_plainly(Request& request, const LinkedView& view, const Link& link, const Place& place) {
  const Trust trust = trust_in(view, link, place, request.key());
  const bool cas_is_enough = !place.floor.notes_keys && request.effect != protocol::Effect::builds_on;
  if (trust != Trust::whole && !(trust == Trust::by_cas && cas_is_enough)) return false;
  if (trust == Trust::by_cas && !request.writes()) request.floor = place.floor.cas;
  request.cas_offset = place.cas_offset;
  return true;
}

KeyPlaces::KeyPlaces(ViewKeeper& keeper, HashedKey key, net::Time arrived, bool is_bulky)
    : keeper_(keeper),
      view_(keeper.current()),
      key_(key.text),
      arrived_(arrived),
      hash_(key.hash),
      is_bulky_(is_bulky),
      places_(keeper.memory()),
      asking_order_(keeper.memory()) {
  Places places;
  is_crossing_ = view_->find_places(key_, places);
  places_.assign(places.all.begin(), places.all.end());
  other_homes_ = places.other_homes;
  displaced_homes_ = places.displaced_homes;
  const auto order = order_of_asking(places_, view_->is_in_fleet());
  asking_order_.assign(order.begin(), order.end());
}

Call KeyPlaces::forward(const Place& place, Request& original, uint64_t floor) {
  protocol::Line line;
  protocol::Command command = original.command();
  if (const auto token = protocol::parse_digits(cas_token_in(command))) {
    // `mg C` says "unchanged" for a token that matches, so one of an earlier home must never be tried.
    command = command.verb == protocol::Verb::mg && view_->pool->has_changed_homes
                  ? without_cas_token(command, line)
                  : with_cas_token(command, protocol::shifted(*token, -place.cas_offset), line);
  }
  Call call = make_call(command);
  call.fetch_for(original);
  call.request().data.append_copy_of(original.data);
  call.request().floor = floor;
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
  std::optional<Failure> failure = refusal(place);
  if (request.writes() && is_cut_off()) failure = Failure::backend_down;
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
  const Standing standing = link(place).journal().standing_of(key_, view_->number);
  return standing.kind == Standing::Kind::stale ? standing.stamp : 0;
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
  for (const Place& place : places_) journal(place);
  journal_other_homes();
}

base::Task<std::optional<Failure>> KeyPlaces::clear_other_homes() {
  std::optional<Failure> failure;
  for (const ServerId home : other_homes_) {
    if (!displaced_homes_.contains(home)) {
      view_->links.at(home)->journal().record(key_);
      continue;
    }
    const Place place{.server = home};
    const Call removal = write(place, protocol::delete_command);
    co_await removal.wait();
    if (!removal->is_accepted()) failure = removal->cause();
  }
  co_return failure;
}

void KeyPlaces::journal_other_homes() const {
  for (const ServerId home : other_homes_) view_->links.at(home)->journal().record(key_);
}

}  // namespace ketamux::pool
