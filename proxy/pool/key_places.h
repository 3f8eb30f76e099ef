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

Trust trust_in(const LinkedView& view, const Link& link, const Place& place, std::string_view key);

// Whether a miss of a key with these other homes is put down to an outage.
bool has_lost_its_home(const LinkedView& view, std::span<const ServerId> other_homes);
// If the request needs nothing but this place's own answer, sets its floor and CAS offset for the plain path.
bool aim_plainly(Request& request, const LinkedView& view, const Link& link, const Place& place);

class KeyPlaces {
 public:
  // Under the keeper's present view. The key must outlast this. If `is_bulky`, all calls go by the bulk lanes.
  KeyPlaces(ViewKeeper& keeper, HashedKey key, net::Time arrived, bool is_bulky = false);

  [[nodiscard]] std::string_view key() const { return key_; }
  [[nodiscard]] HashedKey hashed_key() const { return {hash_, key_}; }
  [[nodiscard]] std::span<const Place> all() const { return places_; }
  [[nodiscard]] std::span<const Place* const> in_order_of_asking() const { return asking_order_; }
  [[nodiscard]] Link& link(const Place& place) const { return *view_->links.at(place.server); }
  [[nodiscard]] const ServerView& server(const Place& place) const { return view_->pool->servers.at(place.server); }
  [[nodiscard]] Trust trust(const Place& place) const { return trust_in(*view_, link(place), place, key_); }
  [[nodiscard]] std::optional<Failure> refusal(const Place& place) const { return link(place).refusal(arrived_); }
  // The token for a delete that is to spare a newer item, or 0 if the server cannot compare.
  [[nodiscard]] uint64_t token_for_delete(const Place& place, uint64_t cas) const {
    return server(place).version && server(place).version->compares_on_delete() ? cas : 0;
  }
  // See LinkedView. Such a key is only read, and not copied.
  [[nodiscard]] bool is_crossing() const { return is_crossing_; }
  [[nodiscard]] bool has_lost_its_home() const { return pool::has_lost_its_home(*view_, other_homes_); }
  [[nodiscard]] bool may_hold_placeholder(const Place& place) const {
    return place.stage != 0 || is_crossing_ || (view_->is_in_fleet() && &place != places_.data());
  }
  [[nodiscard]] ViewKeeper::WriteInFlight begin_write() const { return {keeper_, key_, view_->number, places_}; }
  [[nodiscard]] bool is_cut_off() const { return keeper_.is_cut_off(*view_); }
  [[nodiscard]] const LinkedView& view() const { return *view_; }
  [[nodiscard]] ViewKeeper& keeper() const { return keeper_; }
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
  void journal_other_homes() const;
  // The same, but in a fleet those in service delete the key at once. Tells why one has not, if so.
  base::Task<std::optional<Failure>> clear_other_homes();

 private:
  Call make_call(const protocol::Command& command) const;
  Call start(const Place& place, Call call) const;

  ViewKeeper& keeper_;
  std::shared_ptr<const LinkedView> view_;
  std::string_view key_;
  net::Time arrived_;
  uint32_t hash_;
  bool is_bulky_;
  bool is_crossing_;
  base::PooledVector<Place> places_;
  base::PooledVector<const Place*> asking_order_;
  decltype(Places::other_homes) other_homes_;
  decltype(Places::displaced_homes) displaced_homes_;
};

}  // namespace ketamux::pool
