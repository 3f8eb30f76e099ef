// What the notices tell the planner: which ring to go on from, and which servers are out, drained or have lost their
// items. Every proxy with the same file gets the same advice, so their rings agree.
#pragma once

#include "proxy/control/notices/honoured_rings.h"
#include "proxy/control/notices/verdicts.h"

namespace ketamux::control {

class PlanAdvice {
 public:
  // It borrows them all.
  PlanAdvice(const notices::News& news, const OwnRings& own, const HonouredRings& honoured)
      : news_(news), own_(own), honoured_(honoured) {}

  struct Situation {
    notices::Id owner;
    const notices::Notice& notice;
    const notices::Identities& servers;
    bool has_peers;
    bool has_server_behind;  // see Standing
    net::Duration lease;
    net::Time now;
  };
  // True if the next view would differ.
  bool update(const Situation& situation);
  // Overrules what this process has found alone.
  void judge(PoolReport& report, bool has_peers) const;
  // The ring to go on from, or null for its own.
  [[nodiscard]] const notices::Ring* base_for(notices::Id file, const pool::PoolView& own, bool has_peers) const;
  // Of the rings that are claimed. With a `file` of 0, for any.
  [[nodiscard]] const notices::Ring* newest_for(notices::Id file) const;
  // Whether another proxy's ring has come between this one's last and the one that it is about to use.
  [[nodiscard]] bool is_pending_overtaken() const {
    return own_.pending && own_.in_use && is_overtaken(own_.pending->ring);
  }
  // The same for a ring that this proxy has but has not yet served by. The planner then replaces it.
  [[nodiscard]] bool is_unused_overtaken() const;

 private:
  // A ring of another file that ends warm-ups on which the unused one relies.
  [[nodiscard]] const notices::Ring* overtaker_of_unused() const;
  [[nodiscard]] bool is_overtaken(const notices::Ring& next) const;

  const notices::News& news_;
  const OwnRings& own_;
  const HonouredRings& honoured_;
  notices::Id owner_ = 0;
  Verdicts verdicts_;
  std::vector<uint64_t> gist_{0};    // all that the advice follows from
  bool has_met_other_file_ = false;  // since its own ring last said that nothing was copied
  net::Time relied_on_at_ = net::Time::min();
};

}  // namespace ketamux::control
