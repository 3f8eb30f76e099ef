#include "proxy/walks/copy_job.h"

#include "proxy/pool/inspection.h"
#include "proxy/pool/item.h"
#include "proxy/pool/renewal.h"
#include "proxy/pool/write.h"
#include "proxy/protocol/placeholder.h"

namespace ketamux::walks {
namespace {

using backend::Call;
using pool::KeyPlaces;
using pool::Place;
using Result = CopyJob::Result;

// One that is about to end may be a placeholder.
bool shows_copy(const KeyPlaces& places, const Place& place, const Call& look) {
  const auto seconds_left = look->is_hit() ? protocol::parse_i32(look->reply.flag('t').value_or("")) : std::nullopt;
  if (!seconds_left || (*seconds_left >= 0 && *seconds_left <= protocol::kPlaceholderSeconds)) return false;
  return places.trust(place) == pool::Trust::whole || places.trust(place, look->reply.cas()) == pool::Trust::whole;
}

// A follower that does not answer may well have the item. A claim would put it in that server's journal, to be deleted.
base::Task<pool::PlaceSet> find_lacking(KeyPlaces& places, bool& have_all_answered) {
  base::PooledVector<std::pair<const Place*, Call>> looks(places.memory());
  for (const Place& place : places.all()) {
    if (&place != places.all().data() && may_lack(*places.view().pool, place))
      looks.emplace_back(&place, places.housekeep(place, protocol::peek_command, false));
  }
  pool::PlaceSet lacking;
  for (const auto& [place, look] : looks) {
    co_await look.wait();
    if (pool::has_failed(look)) {
      have_all_answered = false;
    } else if (!shows_copy(places, *place, look)) {
      lacking.push_back(place->server);
    }
  }
  co_return lacking;
}

base::Task<> copy_key(pool::ViewKeeper& keeper, CopyJob::Key& key, const std::set<pool::ServerId>& full) {
  const HashedKey hashed(key.text);
  KeyPlaces places(keeper, hashed, keeper.worker().thread.loop.now());
  bool have_all_answered = true;
  pool::PlaceSet lacking = co_await find_lacking(places, have_all_answered);
  if (!have_all_answered) key.result = Result::failed;
  if (lacking.empty()) co_return;
  pool::PlaceSet roomy;
  for (const pool::ServerId id : lacking) {
    if (!full.contains(id)) roomy.push_back(id);
  }
  const auto* const is_full = std::ranges::find_if(lacking, [&](pool::ServerId id) { return full.contains(id); });
  key.target = is_full != lacking.end() ? *is_full : lacking[0];
  key.result = Result::no_room;
  if (roomy.empty()) co_return;
  const pool::Copied copied = co_await pool::copy(keeper, hashed, std::move(roomy));
  const bool is_whole = copied.is_whole && have_all_answered;
  if (is_full == lacking.end())
    key.result = !is_whole ? Result::failed : copied.has_stored ? Result::copied : Result::needless;
}

base::Task<> renew_key(pool::ViewKeeper& keeper, CopyJob::Key& key, OldItems old) {
  const bool is_done = co_await pool::renew(keeper, HashedKey(key.text), old.server, old.up_to);
  if (!is_done) key.result = Result::failed;
}

bool is_known_leftover(const Place& place, std::optional<uint64_t> cas) {
  return place.floor && place.floor.cas != freshness::Floor::kUnknown && cas.value_or(0) != 0 &&
         freshness::is_leftover(*cas, place.floor.cas);
}

}  // namespace

bool has_to_give(const pool::PoolView& view, pool::ServerId server, std::string_view key, std::optional<uint64_t> cas) {
  const pool::Places places = places_of(view, key);
  // A copy would delete it, and it may be another application's.
  if (!places.all.empty() && is_known_leftover(places.all[0], cas)) return false;
  return places.all.size() > 1 && places.all[0].server == server &&
         std::any_of(places.all.begin() + 1, places.all.end(), [&](const Place& each) { return may_lack(view, each); });
}

bool OldItems::include(const pool::PoolView& view, std::string_view key, std::optional<uint64_t> cas) const {
  return cas.value_or(0) != 0 && *cas <= up_to && std::ranges::any_of(places_of(view, key).all, [&](const Place& each) {
           return each.server == server && !is_known_leftover(each, cas);
         });
}

base::Task<> CopyJob::run(const Workplace& place, size_t index) {
  return to_renew ? renew_key(place.keeper, keys[index], *to_renew) : copy_key(place.keeper, keys[index], full);
}

}  // namespace ketamux::walks
