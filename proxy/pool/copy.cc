#include "proxy/pool/copy.h"

#include "proxy/pool/item.h"
#include "proxy/protocol/reservation.h"

namespace ketamux::pool {
namespace {

using protocol::Code;
using protocol::Verb;

enum class Result : uint8_t { copied, not_copied, token_returned };

Call add_reservation(KeyPlaces& places, const Place& target) {
  const protocol::ReservationBody body = protocol::reservation_body(places.key());
  net::Buffer value(places.memory(), net::Buffer::Use::single_message);
  value.append({body.data(), body.size()});
  const size_t size = body.size() - protocol::kCrlf.size();
  return places.store(target, {.verb = Verb::add, .size = size, .exptime = protocol::kReservationSeconds}, value);
}

// Gives the reservation's CAS. One that another proxy has made is shared.
base::Task<std::optional<uint64_t>> reserve(KeyPlaces& places, const Place& target) {
  const Call add = add_reservation(places, target);
  const Call look = look_at(places, target, true);
  co_await add.wait();
  co_await look.wait();
  if (!look->has_run() || look->is_error()) places.journal(target);
  if (!add->is_accepted() || !is_reservation(look->reply, places.key())) co_return std::nullopt;
  co_return look->reply.cas();
}

base::Task<Result> fill(KeyPlaces& places, const Place& holder, const Place& target, uint64_t reservation) {
  const Trust trust = places.trust(holder);
  if (trust == Trust::none || trust == Trust::in_doubt) co_return Result::not_copied;
  const Call fetch = places.housekeep(holder, protocol::fetch_command);
  co_await fetch.wait();
  if (return_recache_token(places, holder, fetch->reply)) co_return Result::token_returned;
  const Item item(places, fetch);
  if (!item.can_be_copied()) co_return Result::not_copied;
  // With CAS turned off, a delete still spoils the reservation, and the key's lock keeps this proxy's writes away.
  const Call store = item.store_at(target, reservation == 0 ? Verb::replace : Verb::cas, reservation);
  co_await store.wait();
  const bool is_stored = store->reply.code == Code::stored || store->reply.code == Code::hd;
  co_return is_stored ? Result::copied : Result::not_copied;
}

base::Task<Result> copy_to(KeyPlaces& places, const Place& holder, const Place& target) {
  ViewKeeper::WriteInFlight in_flight(places.keeper(), places.key());
  in_flight.reserved_at = &places.link(target);
  const std::optional<uint64_t> reservation = co_await reserve(places, target);
  if (!reservation) co_return Result::not_copied;
  const Result result = co_await fill(places, holder, target, *reservation);
  if (result == Result::copied) {
    places.link(holder).count(stats::Backend::copied_from);
    places.link(target).count(stats::Backend::copied_to);
    co_return result;
  }
  const Finding after = co_await inspect(places, target, Question::presence);  // which removes the reservation
  if (after.failure) places.journal(target);
  co_return result;
}

}  // namespace

base::Task<bool> copy_forward(KeyPlaces& places, const Place& holder, Question question) {
  for (const Place& target : places.all()) {
    if (!is_target(target, holder)) continue;
    const Finding finding = co_await inspect(places, target, question);
    if (places.is_cut_off()) break;
    if (finding.failure || (finding.may_hold_item && question == Question::presence)) continue;
    const Result result = co_await copy_to(places, holder, target);
    if (result == Result::token_returned) co_return true;
  }
  co_return false;
}

}  // namespace ketamux::pool
