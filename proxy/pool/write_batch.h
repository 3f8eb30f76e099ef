// Writes of one key that run together, under its lock.
//
//   set, delete   go to all places: side by side within a stage, and stage after stage
//   any other     runs at one place, the *leader*: the one that gave out its CAS token, or else the first that holds
//                 the item, or else the first. The others *follow*: they are touched too, or get the resulting item
//
// A write is confirmed when one place has run it, and each other has followed or has the key in its journal.
#pragma once

#include "proxy/pool/key_places.h"
#include "proxy/request/handler.h"

namespace ketamux::pool {

bool can_share_batch(const Request& one, const Request& other);

class WriteBatch {
 public:
  // Any two of the requests can_share_batch(). With `is_at_first_place`, the place that is asked first has the item.
  WriteBatch(ViewKeeper& keeper, std::string_view key, std::span<Request* const> requests, bool is_at_first_place);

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
    shared::Journal::Stamp stamp;
    Calls calls;
  };
  using Visits = base::PooledVector<Visit>;

  base::Task<> overwrite();
  [[nodiscard]] bool passes_over(const Place& place) const;
  template <typename Send>
  base::Task<> visit_in_stages(const Place* skipped, Visits& visits, Send send);

  base::Task<bool> build_on();
  base::Task<const Place*> find_leader();
  base::Task<bool> lead(const Place& leader);
  base::Task<> follow(const Place& leader, const Call& fetch);
  base::Task<> pass_on(const Place* skipped, const Call& fetch);
  base::Task<> touch_followers(const Place& leader, int32_t exptime);
  base::Task<> delete_where_in_doubt();
  void rule_out(const Place& place, Failure failure);

  Calls forward_all(const Place& place);

  KeyPlaces places_;
  ViewKeeper::WriteInFlight in_flight_;
  std::span<Request* const> requests_;
  Calls answers_;           // for each request, the call whose outcome the client gets
  uint64_t ruled_out_ = 0;  // a bit for each place that has failed, and has the key in its journal
  Failure failure_ = Failure::no_backend;
  bool is_at_first_place_;
};

}  // namespace ketamux::pool
