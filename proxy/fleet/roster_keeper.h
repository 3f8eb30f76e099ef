// The leader's care of the roster. It keeps the marks, expels members that hold the fleet up, and clears away
// registrations, layouts and drains that are no longer needed.
//
// An expulsion takes three steps: the registration is marked and the generation raised; the lease is revoked and the
// marks are raised; and a lease's time later, when the member cannot be serving any more, its registration is removed.
#pragma once

#include "proxy/fleet/marks.h"
#include "proxy/fleet/term.h"

namespace ketamux::fleet {

class RosterKeeper {
 public:
  explicit RosterKeeper(Term& term);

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
  void remove_registrations(Transaction& transaction);
  void remove_unused(Transaction& transaction);
  [[nodiscard]] bool is_to_be_expelled(SessionId session, const Roster::Listed& member) const;
  [[nodiscard]] bool is_a_change_wanted() const;

  Term& term_;
  Context& context_;
  Marks marks_;
  const net::Time since_;
  std::map<SessionId, Watch> watches_;
  uint64_t watched_view_ = 0;
  uint64_t marked_generation_ = 0;
  uint64_t hurried_generation_ = 0;
  uint64_t highest_mark_ = 0;
  net::Alarm next_marking_;
  base::Broadcast::Listener has_news_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::fleet
