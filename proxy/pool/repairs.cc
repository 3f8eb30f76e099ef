#include "proxy/pool/repairs.h"

#include <algorithm>

#include "proxy/pool/write.h"

namespace ketamux::pool {
namespace {

// Its coroutines and calls take a few KiB, and clients come first.
constexpr size_t kFreeBytesPerRepair = size_t{32} << 10;

}  // namespace

Repairs::Repairs(ViewKeeper& keeper) : keeper_(keeper) {
  if (keeper.worker().number != 0) return;
  const auto start =
      alive_.guard([this](ServerId server, const Keys& keys) { tasks_.start(repair_all(server, keys)); });
  keeper.state().repairs.send_to([&loop = keeper.worker().thread.loop, start](ServerId server, const Keys& keys) {
    loop.post([start, server, keys] { start(server, keys); });
  });
}

Repairs::~Repairs() {
  if (keeper_.worker().number == 0) keeper_.state().repairs.send_to(nullptr);
}

// A key that cannot be repaired now is asked for again after the next probe.
base::Task<> Repairs::repair_all(ServerId server, Keys keys) {
  const auto link = keeper_.current()->links.find(server);
  if (keeper_.is_retired() || link == keeper_.current()->links.end() || !busy_.insert(server).second) co_return;
  keys.resize(std::clamp<size_t>(memory().free() / kFreeBytesPerRepair, 1, keys.size()));
  Batch batch{link->second, keys.size(), base::Signal(keeper_.worker().thread.loop)};
  base::TaskGroup tasks;
  for (const auto& [key, stamp] : keys) tasks.start(repair(batch, HashedKey(key), stamp));
  co_await batch.ended.wait();
  busy_.erase(server);
  const auto is_cleared = [&](const auto& entry) {
    const freshness::Journal::Standing standing = batch.link->journal().standing_of(entry.first, UINT64_MAX);
    return standing.kind == freshness::Journal::Standing::Kind::current && standing.stamp == 0;
  };
  if (std::ranges::any_of(keys, is_cleared)) batch.link->server().report(&Server::Watcher::on_journal_work);
}

base::Task<> Repairs::repair(Batch& batch, HashedKey key, freshness::Journal::Stamp stamp) {
  KeyPlaces places(keeper_, key, keeper_.worker().thread.loop.now());
  const Place server{.server = batch.link->id()};
  // Such a place may have the newest item, or may yet get it.
  const auto is_in_the_way = [&](const Place& each) {
    return places.server(each).is_up && places.fitness(each) >= Fitness::in_doubt;
  };
  const bool is_wanted = places.stamp(server) == stamp && batch.link->is_up() && !keeper_.awaits_permit();
  const auto place = std::ranges::find(places.all(), server.server, &Place::server);
  // No copy can be made of a disputed key, and the dispute may well wait for this journal.
  const bool is_stale = places.standing(server).kind == freshness::Journal::Standing::Kind::stale;
  const bool needs_copy = place != places.all().end() && places.view().client_keys->covers(key.text) &&
                          !place->floor.is_contested() && !(places.is_disputed() && is_stale);
  const bool is_early = place != places.all().end() && !is_stale && places.awaits_floor(*place);
  if (is_wanted && needs_copy) {
    if (std::ranges::none_of(places.all(), is_in_the_way)) co_await copy(keeper_, key, std::nullopt);
  } else if (is_wanted && !is_early) {
    const ViewKeeper::WriteInFlight in_flight(keeper_, key.text);
    const Call removal = places.housekeep(server, protocol::delete_command);
    co_await removal.wait();
    if (removal->is_accepted() || removal->failure == Failure::unsupported) places.note_cleared(server, stamp);
  }
  if (--batch.open == 0) batch.ended.raise();
}

}  // namespace ketamux::pool
