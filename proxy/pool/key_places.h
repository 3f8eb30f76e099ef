// One key's places under one view, and the calls that go to them. Reads, writes and copies are all made of these.
#pragma once

#include <span>

#include "proxy/base/pooled.h"
#include "proxy/freshness/trust.h"
#include "proxy/pool/view_keeper.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::pool {

using backend::Call;
using freshness::Trust;

freshness::Evidence evidence_on(const LinkedView& view, const Link& link, const Place& place, std::string_view key);
// Whether a miss of a key with these other homes is put down to an outage.
bool has_lost_its_home(const LinkedView& view, std::span<const ServerId> other_homes);
// If the request needs nothing but this place's own answer, sets its floor and CAS offset for the plain path.
bool aim_plainly(Request& request, const LinkedView& view, Link& link, Place place);

// How well a place could serve as the key's primary, the best first.
enum class Fitness : uint8_t { fit, restarted, stale, in_doubt, unreachable };

// Some of one key's places.
using PlaceSet = ring::Few<ServerId, kMostPlaces>;

// The delete of a key at a home that is no place.
struct Removal {
  Link* link;
  Call call;
};

class KeyPlaces {
 public:
  // Under the keeper's present view. The key must outlast this. If `is_bulky`, all calls go by the bulk lanes.
  KeyPlaces(ViewKeeper& keeper, HashedKey key, net::Time arrived, bool is_bulky = false,
            Placeholders placeholders = Placeholders::unexpected);

  [[nodiscard]] std::string_view key() const { return key_; }
  [[nodiscard]] HashedKey hashed_key() const { return {hash_, key_}; }
  [[nodiscard]] std::span<const Place> all() const { return places_; }
  [[nodiscard]] Link& link(const Place& place) const { return *view_->links.at(place.server); }
  [[nodiscard]] const ServerView& server(const Place& place) const { return view_->pool->servers.at(place.server); }
  // The connection knows better than the view, which may be from before a restart.
  [[nodiscard]] protocol::ServerVersion version(const Place& place) const {
    const auto& greeted = link(place).lanes().lane(is_bulky_).exchange().version();
    return greeted.value_or(server(place).version.value_or(protocol::ServerVersion()));
  }
  [[nodiscard]] bool answers_meta(const Place& place) const {
    return version(place).has_meta() && !server(place).is_proxy;
  }
  [[nodiscard]] freshness::Journal::Standing standing(const Place& place) const {
    return link(place).journal().standing_of(key_, view_->number);
  }
  [[nodiscard]] Trust trust(const Place& place, std::optional<uint64_t> cas = {},
                            std::optional<freshness::MoverTally> tally = {}) const;
  // Meanwhile trust() goes by the floors alone.
  void overlook_journal(bool overlooks) { overlooks_journal_ = overlooks; }
  [[nodiscard]] std::optional<Failure> refusal(const Place& place) const {
    // The link goes by the newest view, whose floors for a server that has returned are not among these.
    if (!server(place).is_up) return Failure::backend_down;
    const bool is_permitted = view_->standing().permit == keeper_.current()->standing().permit;
    return is_permitted ? link(place).refusal(arrived_) : Failure::lease_lapsed;
  }
  [[nodiscard]] Fitness fitness(const Place& place) const;

  // Where the key's commands run; null if all places have `failed`. That is the first place. But a proxy that is alone
  // need ask nobody, so it promotes a follower for this key at once if that is fitter.
  [[nodiscard]] const Place* primary(const PlaceSet& failed = {}) const;
  // A stand-in holds only the items that were written in its time. This is a home that is back with the older ones.
  [[nodiscard]] const Place* returned_home(const Place& primary) const;
  [[nodiscard]] bool may_hold_placeholder(const Place& place) const;
  [[nodiscard]] Placeholders placeholders() const { return placeholders_; }
  // After a call has failed as `restarted`: from now on, calls are for the new process.
  void note_restarts();

  // See ViewKeeper. Such a key is only read, and not copied.
  [[nodiscard]] bool is_crossing() const { return is_crossing_; }
  [[nodiscard]] bool is_disputed() const { return is_disputed_; }
  // If not, a write leaves the place with no item.
  [[nodiscard]] bool may_fill(const Place& place) const { return !is_disputed_ && !place.floor.is_contested(); }
  // It can be filled in a moment. One that is behind is left to the copier, if that has yet to look at it.
  [[nodiscard]] bool awaits_floor(const Place& place) const {
    const Standing& standing = view_->standing();
    return !is_disputed_ && place.floor.is_contested() && standing.is_settling &&
           !(standing.behind.contains(place.server) && has_copies_due(*view_->pool) && may_lack(*view_->pool, place));
  }
  [[nodiscard]] bool has_lost_its_home() const { return pool::has_lost_its_home(*view_, other_homes_); }
  [[nodiscard]] const LinkedView& view() const { return *view_; }
  [[nodiscard]] const std::shared_ptr<const LinkedView>& shared_view() const { return view_; }
  [[nodiscard]] ViewKeeper& keeper() const { return keeper_; }
  [[nodiscard]] net::Time now() const { return keeper_.worker().thread.loop.now(); }
  [[nodiscard]] base::MemoryPool& memory() const { return keeper_.memory(); }

  // Each starts a call, which fails at once if the place cannot be used. A write that fails is in the place's journal,
  // unless it fails harmlessly.
  //
  // The client's own command, with its CAS token as this server knows it. A hit at or below `floor` is a miss.
  Call forward(const Place& place, Request& original, uint64_t floor = 0);
  // A write of the proxy's own.
  Call write(const Place& place, const protocol::Command& command);
  Call store(const Place& place, const protocol::Store& store, const net::Buffer& value);
  // A look or a delete of the proxy's own, which is neither counted nor journalled.
  Call housekeep(const Place& place, const protocol::Command& command);
  // The same, for a command that `make` builds from the key and `arguments`. A Line is too large for a coroutine.
  template <typename Make, typename... Arguments>
  Call housekeep(const Place& place, Make* make, Arguments... arguments) {
    protocol::Line line;
    return housekeep(place, make(key_, arguments..., line));
  }
  template <typename Make, typename... Arguments>
  Call write(const Place& place, Make* make, Arguments... arguments) {
    protocol::Line line;
    return write(place, make(key_, arguments..., line));
  }

  // Take it before a command that overwrites or deletes the key there is sent, and give it to note_cleared() after.
  [[nodiscard]] freshness::Journal::Stamp stamp(const Place& place) const;
  // The place holds nothing from before its floor, nor from before the missed write with this stamp.
  void note_cleared(const Place& place, freshness::Journal::Stamp stamp = 0) const;
  // For a request that was not sent there.
  void count_failure(const Place& place, Failure failure) const;
  void journal(const Place& place) const { link(place).journal().record(key_); }
  void journal_all() const;
  // Journals the key for the homes that are no place. At one that is not owed it begins to delete it instead.
  void clear_other_homes(base::PooledVector<Removal>& removals);
  void clear_displaced_homes(base::PooledVector<Removal>& removals);

 private:
  [[nodiscard]] bool has_restarted(const Place& place) const {
    return place.process.is_other_than(server(place).process);
  }
  Call make_call(const protocol::Command& command) const;
  Call start(const Place& place, Call call) const;

  ViewKeeper& keeper_;
  std::shared_ptr<const LinkedView> view_;
  std::string_view key_;
  net::Time arrived_;
  uint32_t hash_;
  bool is_bulky_;
  Placeholders placeholders_;
  bool is_crossing_;
  bool is_disputed_;
  bool overlooks_journal_ = false;
  bool is_soon_after_change_ = keeper_.primaries_may_hold_placeholders();
  base::PooledVector<Place> places_;
  decltype(Places::other_homes) other_homes_;
  decltype(Places::displaced_homes) displaced_homes_;
};

}  // namespace ketamux::pool
