// The leader's care of the roster. It keeps the marks, expels members that hold the fleet up, and clears away seats,
// layouts and drains that are no longer needed.
//
// An expulsion takes three steps: the seat is marked and the era raised; the lease is revoked and the marks are raised;
// and a lease's time later, when the member cannot be serving any more, its seat is removed.
#pragma once

#include "proxy/fleet/marks.h"
#include "proxy/fleet/office.h"

namespace ketamux::fleet {

class Steward {
 public:
  explicit Steward(Office& office);

  void start();
  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  struct Watch {
    std::optional<net::Time> behind_since;
    bool is_revoked = false;
    std::optional<net::Time> fenced_at;
  };

  base::Task<> keep_marks();
  base::Task<> keep_roster();
  base::Task<> revoke_leases();
  void look_at_members();
  void expel(Transaction& transaction);
  void remove_seats(Transaction& transaction);
  void remove_unused(Transaction& transaction);
  [[nodiscard]] bool is_to_be_expelled(SessionId session, const Roster::Member& member) const;
  [[nodiscard]] bool is_a_change_wanted() const;

  Office& office_;
  Context& context_;
  Marks marks_;
  const net::Time since_;
  std::map<SessionId, Watch> watches_;
  uint64_t watched_view_ = 0;
  uint64_t marked_era_ = 0;
  uint64_t hurried_era_ = 0;
  uint64_t highest_mark_ = 0;
  net::Alarm next_marking_;
  base::Broadcast::Listener has_news_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::fleet
