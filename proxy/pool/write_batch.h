// Writes of one key that run together, under its lock.
//
//   set, delete   go to all places: side by side within a stage, and stage after stage
//   any other     runs at one place, the *leader*: the one that gave out its CAS token, or else the first that holds
//                 the item, or else the first. The others *follow*: they are touched too, or get the resulting item
//
// A write is confirmed when one place has run it, and each other has followed or has the key in its journal.
//
// In a fleet the key's lock does not reach other members, nor does this one's journal. So there the places are visited
// one by one, the followers get a copy and never the item itself, and every place in service must answer:
// write_batch_in_fleet.cc.
#pragma once

#include "proxy/pool/handler.h"
#include "proxy/pool/key_places.h"

namespace ketamux::pool {

bool can_share_batch(const Request& one, const Request& other);

class WriteBatch {
 public:
  // Any two of the requests can_share_batch(). With `is_at_first_place`, the place that is asked first has the item.
  WriteBatch(ViewKeeper& keeper, HashedKey key, std::span<Request* const> requests, bool is_at_first_place);

  // Ends every request. False if none has ended instead, because the view changed: they are to be run anew.
  base::Task<bool> run();
  // Afterwards.
  [[nodiscard]] bool is_at_first_place() const { return is_at_first_place_; }

  [[nodiscard]] base::MemoryPool& memory() const { return places_.memory(); }

 private:
  using Calls = base::PooledVector<Call>;
  // The calls that overwrite the key at one place.
  struct Visit {
    const Place* place;
    freshness::Journal::Stamp stamp;
    Calls calls;
  };
  using Visits = base::PooledVector<Visit>;

  // What the leader's answers say has become of the item.
  struct Effects {
    bool is_changed = false;
    std::optional<int32_t> new_exptime;
  };

  base::Task<> overwrite();
  [[nodiscard]] bool passes_over(const Place& place) const;
  template <typename Send>
  base::Task<> visit_in_stages(const Place* skipped, Visits& visits, Send send);

  base::Task<bool> build_on();
  base::Task<const Place*> find_leader();
  base::Task<bool> lead(const Place& leader);
  base::Task<> follow(const Place& leader, const Call& fetch);
  base::Task<> pass_on(const Place* skipped, const Call& fetch);
  base::Task<std::optional<Failure>> touch_followers(const Place& leader, int32_t exptime);
  base::Task<> delete_where_in_doubt();
  void rule_out(const Place& place, Failure failure);

  base::Task<> overwrite_in_fleet();
  base::Task<bool> build_on_in_fleet();
  base::Task<const Place*> find_first_holder(const Place* end);
  base::Task<const Place*> find_leader_in_fleet();
  [[nodiscard]] bool may_have_met_placeholder(const Place& leader) const;
  base::Task<const Place*> follow_in_fleet(const Place& leader);
  base::Task<> delete_from(const Place& first);
  base::Task<> clear_other_homes();
  void fail_at(const Place& place, Failure failure);

  Calls forward_all(const Place& place);
  Calls overwrite_at(const Place& place);
  void keep_best_answers(Calls& calls);
  [[nodiscard]] Effects effects() const;
  [[nodiscard]] bool fails_harmlessly() const;

  KeyPlaces places_;
  ViewKeeper::WriteInFlight in_flight_;
  std::span<Request* const> requests_;
  Calls answers_;                          // for each request, the call whose outcome the client gets
  uint64_t ruled_out_ = 0;                 // a bit for each place that has failed, and has the key in its journal
  Failure failure_ = Failure::no_backend;  // for requests with no answer
  bool has_failed_ = false;                // in a fleet: at a place in service, so that no answer counts
  bool is_at_first_place_;
};

}  // namespace ketamux::pool
