#include "proxy/pool/copy.h"

#include "proxy/pool/item.h"
#include "proxy/protocol/placeholder.h"

namespace ketamux::pool {
namespace {

using protocol::Code;
using protocol::Verb;

constexpr int kMostFills = 3;

enum class Result : uint8_t { copied, not_copied, spoilt, token_returned };

// `verb` is add or set.
Call store_placeholder(KeyPlaces& places, const Place& target, Verb verb) {
  const protocol::PlaceholderBody body = protocol::placeholder_body(places.key());
  net::Buffer value(places.memory(), net::Buffer::Use::single_message);
  value.append({body.data(), body.size()});
  const size_t size = body.size() - protocol::kCrlf.size();
  return places.store(target, {.verb = verb, .size = size, .exptime = protocol::kPlaceholderSeconds}, value);
}

// Gives the placeholder's CAS. One that another proxy has made is shared.
base::Task<std::optional<uint64_t>> find_placeholder(KeyPlaces& places, const Place& target, const Call& store) {
  const Call look = look_at(places, target, true);
  co_await store.wait();
  co_await look.wait();
  if (!look->has_run() || look->is_error()) places.journal(target);
  if (!store->is_accepted() || !is_placeholder(look->reply, places.key())) co_return std::nullopt;
  co_return look->reply.cas();
}

base::Task<Result> fill(KeyPlaces& places, const Place& holder, const Place& target, uint64_t placeholder) {
  const Trust trust = places.trust(holder);
  if (trust == Trust::none || trust == Trust::in_doubt) co_return Result::not_copied;
  const Call fetch = places.housekeep(holder, protocol::fetch_command);
  co_await fetch.wait();
  if (return_recache_token(places, holder, fetch->reply)) co_return Result::token_returned;
  const Item item(places, fetch);
  if (!item.can_be_copied()) co_return Result::not_copied;
  // With CAS turned off, a delete still spoils the placeholder, but only the key's lock keeps other writes away.
  if (placeholder == 0 && places.view().is_in_fleet()) co_return Result::not_copied;
  const Call store = item.store_at(target, placeholder == 0 ? Verb::replace : Verb::cas, placeholder);
  co_await store.wait();
  if (store->failure) places.keeper().note_unanswered_copy(target.server);
  if (!store->is_accepted()) co_return Result::not_copied;
  co_return store->reply.code == Code::stored || store->reply.code == Code::hd ? Result::copied : Result::spoilt;
}

// Gives false if the item there has changed. By its CAS, so that a later one of another proxy is left to be filled.
base::Task<bool> withdraw(KeyPlaces& places, const Place& target, uint64_t placeholder) {
  const Call removal =
      places.housekeep(target, protocol::delete_if_unchanged_command, places.token_for_delete(target, placeholder));
  co_await removal.wait();
  if (!removal->is_accepted()) places.journal(target);
  co_return removal->reply.code != Code::ex;
}

// `store` is the call that makes the placeholder. One whose CAS has changed may still stand, because a slab move
// renumbers items, so it is looked for again.
base::Task<Result> copy_to(KeyPlaces& places, const Place& holder, const Place& target, const Call& store) {
  ViewKeeper::WriteInFlight in_flight = places.begin_write();
  in_flight.reserved_at = &places.link(target);
  Result result = Result::not_copied;
  for (int fills = 0; fills < kMostFills; ++fills) {
    const std::optional<uint64_t> placeholder = co_await find_placeholder(places, target, store);
    if (!placeholder) co_return result;
    result = co_await fill(places, holder, target, *placeholder);
    if (result == Result::copied) {
      places.link(holder).count(stats::Backend::copied_from);
      places.link(target).count(stats::Backend::copied_to);
      co_return result;
    }
    if (result == Result::spoilt) continue;
    const bool is_withdrawn = co_await withdraw(places, target, *placeholder);
    if (is_withdrawn) co_return result;
  }
  // In a fleet it is far more likely to be that of another member, which is writing the key too.
  if (!places.view().is_in_fleet()) places.journal(target);
  co_return result;
}

}  // namespace

base::Task<bool> copy_forward(KeyPlaces& places, const Place& holder, Question question) {
  for (const Place& target : places.all()) {
    if (!is_target(target, holder)) continue;
    const Finding finding = co_await inspect(places, target, question);
    if (places.is_cut_off()) break;
    if (finding.failure || (finding.may_hold_item && question == Question::presence)) continue;
    const Call store = store_placeholder(places, target, Verb::add);
    const Result result = co_await copy_to(places, holder, target, store);
    if (result == Result::token_returned) co_return true;
  }
  co_return false;
}

base::Task<std::optional<Failure>> copy_anew(KeyPlaces& places, const Place& holder, const Place& target) {
  const auto stamp = places.stamp(target);
  const Call store = store_placeholder(places, target, Verb::set);
  co_await copy_to(places, holder, target, store);
  if (store->failure) co_return store->failure;
  if (store->is_error()) {  // a server with no room for the placeholder can still delete
    const Call removal = places.write(target, protocol::delete_command);
    co_await removal.wait();
    if (!removal->is_accepted()) co_return removal->cause();
  }
  places.note_cleared(target, stamp);
  co_return std::nullopt;
}

}  // namespace ketamux::pool
