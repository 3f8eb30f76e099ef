#include "proxy/pool/inspection.h"

#include "proxy/pool/item.h"
#include "proxy/protocol/placeholder.h"

namespace ketamux::pool {
namespace {

// A look is repeated when another proxy, or a slab move, has changed the item before the delete.
constexpr int kMostLooks = 3;

base::Task<Inspection> delete_unseen(KeyPlaces& places, const Place& place) {
  const auto stamp = places.stamp(place);
  const Call call = places.write(place, protocol::delete_command);
  co_await call.wait();
  if (!call->is_accepted()) co_return Inspection{call->cause()};
  places.note_cleared(place, stamp);
  if (stamp != 0 && places.all().size() > 1) places.link(place).journal().record_unsettled(places.key());
  co_return Inspection{.is_empty = true};
}

// So it cannot remove what another proxy has stored in the meantime. But an old server needs room to compare.
base::Task<Call> delete_if_unchanged(KeyPlaces& places, const Place& place, uint64_t cas) {
  Call removal =
      places.housekeep(place, protocol::delete_if_unchanged_command, cas, places.version(place).compares_on_delete());
  co_await removal.wait();
  if (removal->is_error()) removal = places.write(place, protocol::delete_command);
  co_await removal.wait();
  co_return removal;
}

// With CAS turned off, a delete could remove what another proxy has just stored. A placeholder soon expires by itself.
bool must_be_left(const KeyPlaces& places, const protocol::Reply& look) {
  return !places.view().is_alone() && is_placeholder(look, places.key()) && look.cas() == 0;
}

base::Task<Inspection> look_until_clean(KeyPlaces& places, const Place& place, Trust trust, bool must_look) {
  for (int looks = 0; looks < kMostLooks; ++looks) {
    const Call look = look_at(places, place, must_look);
    co_await look.wait();
    if (!look->has_run() || look->is_error()) co_return Inspection{look->cause()};
    if (must_be_left(places, look->reply)) co_return Inspection{Failure::in_doubt};
    bool is_item = !look->is_miss() && !is_placeholder(look->reply, places.key());
    if (is_item && trust == Trust::by_cas) {
      const Trust settled = co_await settle_trust(places, place, look->reply.cas());
      if (settled == Trust::in_doubt) co_return Inspection{Failure::in_doubt};
      is_item = settled == Trust::whole;
    }
    if (!is_item && !look->is_miss()) {
      const Call removal = co_await delete_if_unchanged(places, place, look->reply.cas());
      if (!removal->is_accepted()) co_return Inspection{removal->cause()};
      if (removal->reply.code == protocol::Code::ex || removal->reply.code == protocol::Code::exists) continue;
    }
    places.note_cleared(place);
    if (is_item) return_recache_token(places, place, look->reply);
    co_return Inspection{.is_empty = !is_item};
  }
  co_return Inspection{Failure::refused};
}

}  // namespace

Call return_recache_token(KeyPlaces& places, const Place& place, const protocol::Reply& reply) {
  if (!is_marked(reply) || !reply.flag('W')) return {};
  const uint64_t token = places.version(place).compares_on_delete() ? reply.cas() : 0;
  return places.housekeep(place, protocol::reopen_command, token);
}

Call look_at(KeyPlaces& places, const Place& place, bool must_tell_placeholder) {
  const bool reads_value = must_tell_placeholder || !places.answers_meta(place);
  Call look = places.housekeep(place, reads_value ? protocol::read_command : protocol::look_command);
  look.limit_value_to(sizeof(protocol::PlaceholderBody));
  return look;
}

base::Task<Inspection> clean(KeyPlaces& places, const Place& place, bool must_look) {
  if (const auto failure = places.refusal(place)) co_return Inspection{failure};
  const Trust trust = places.trust(place);
  if (trust == Trust::in_doubt) co_return Inspection{Failure::in_doubt};
  if (trust == Trust::stale || trust == Trust::leftover) co_return co_await delete_unseen(places, place);
  if (trust == Trust::whole && !must_look) co_return Inspection();
  co_return co_await look_until_clean(places, place, trust, must_look);
}

base::Task<Trust> settle_trust(KeyPlaces& places, const Place& place, uint64_t cas) {
  const Trust trust = places.trust(place, cas);
  if (trust != Trust::by_tally) co_return trust;

  const Call stats = places.housekeep(place, protocol::kStatsCommand);
  co_await stats.wait();
  if (!stats->is_accepted()) co_return Trust::in_doubt;
  const Trust settled = places.trust(place, cas, freshness::tally_in(protocol::StatsReply(stats->reply)));
  if (settled == Trust::whole) places.note_cleared(place);
  co_return settled;
}

}  // namespace ketamux::pool
