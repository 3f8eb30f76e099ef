#include "proxy/pool/inspection.h"

#include "proxy/protocol/placeholder.h"

namespace ketamux::pool {
namespace {

// A look is repeated when another proxy, or a slab move, has changed the item before the delete.
constexpr int kMostLooks = 3;

base::Task<Finding> delete_unseen(KeyPlaces& places, const Place& place) {
  const auto stamp = places.stamp(place);
  const Call call = places.housekeep(place, protocol::delete_command);
  co_await call.wait();
  if (!call->is_accepted()) co_return Finding{call->cause()};
  places.note_cleared(place, stamp);
  co_return Finding();
}

base::Task<Finding> look_until_settled(KeyPlaces& places, const Place& place, Trust trust) {
  bool is_reserved = false;
  for (int looks = 0; looks < kMostLooks; ++looks) {
    const Call look = look_at(places, place, places.may_hold_placeholder(place));
    co_await look.wait();
    if (!look->has_run() || look->is_error()) co_return Finding{look->cause()};
    is_reserved = !look->is_miss() && is_placeholder(look->reply, places.key());
    bool is_good = !is_reserved;
    if (is_good && !look->is_miss() && trust == Trust::by_cas)
      is_good = co_await is_above_floor(places, place, look->reply.cas());
    if (!is_good) {
      // With the item's CAS, the delete cannot remove what another proxy has stored in the meantime.
      const Call removal = places.housekeep(place, protocol::delete_if_unchanged_command,
                                            places.token_for_delete(place, look->reply.cas()));
      co_await removal.wait();
      if (!removal->is_accepted()) co_return Finding{removal->cause()};
      if (removal->reply.code == protocol::Code::ex) continue;
    }
    places.note_cleared(place);
    if (!is_good || look->is_miss()) co_return Finding();
    return_recache_token(places, place, look->reply);
    co_return Finding{.may_hold_item = true, .cas = look->reply.cas()};
  }
  // Other members keep copying the item here. A fleet's write is ready to meet a placeholder in an item's stead, and
  // asks the earlier places again, from which the copies come.
  if (is_reserved && places.view().is_in_fleet()) co_return Finding{.may_hold_item = true};
  co_return Finding{Failure::refused};
}

}  // namespace

bool return_recache_token(KeyPlaces& places, const Place& place, const protocol::Reply& reply) {
  if (reply.code != protocol::Code::va || !reply.flag('W')) return false;
  places.housekeep(place, protocol::reopen_command, places.token_for_delete(place, reply.cas()));
  return true;
}

Call look_at(KeyPlaces& places, const Place& place, bool must_tell_placeholder) {
  const ServerView& server = places.server(place);
  const bool has_me = server.version && server.version->has_meta() && !server.is_proxy;
  Call look =
      places.housekeep(place, has_me && !must_tell_placeholder ? protocol::look_command : protocol::read_command);
  look.limit_value_to(sizeof(protocol::PlaceholderBody));
  return look;
}

base::Task<Finding> inspect(KeyPlaces& places, const Place& place, Question question) {
  if (const auto failure = places.refusal(place)) co_return Finding{failure};
  const Trust trust = places.trust(place);
  if (trust == Trust::in_doubt) co_return Finding{Failure::in_doubt};
  if (trust == Trust::none) co_return co_await delete_unseen(places, place);
  if (trust == Trust::whole && question == Question::none) co_return Finding{.may_hold_item = true};
  co_return co_await look_until_settled(places, place, trust);
}

base::Task<bool> is_above_floor(KeyPlaces& places, const Place& place, uint64_t cas) {
  if (cas <= place.floor.cas) co_return false;
  if (!place.floor.may_renumber) co_return true;
  const freshness::Renumberings::Verdict verdict = places.link(place).server().renumberings.judge(cas, place.floor);
  if (!verdict.unless_quiet_since) co_return !verdict.may_be_renumbered;

  const Call stats = places.housekeep(place, protocol::kStatsCommand);
  co_await stats.wait();
  if (!stats->is_accepted()) co_return false;
  if (!freshness::tally_in(protocol::StatsReply(stats->reply)).is_quiet_since(*verdict.unless_quiet_since))
    co_return false;
  places.note_cleared(place);
  co_return true;
}

}  // namespace ketamux::pool
