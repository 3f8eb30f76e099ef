// A *debt* says that a server may have missed writes which only this proxy's journal knows of. Other proxies do not
// believe that server meanwhile, and if this one ends before it has *paid* by working the journal off, all that the
// server holds counts as absent.
#pragma once

#include "proxy/control/health/monitor.h"

namespace ketamux::control {

class Debts {
 public:
  struct Situation {
    const notices::Identities& needed;  // by the rings
    const std::vector<Monitor*>& monitors;
    bool has_peers;
    bool may_act_alone;  // by a view that some worker may still have
    net::Duration lease;
    net::Time now;
  };

  // Gives the servers whose debts will never be paid, and which it claims no longer.
  notices::Identities settle(const Situation& situation);
  void inherit(const notices::Identities& servers, net::Time now) {
    for (const notices::Identity server : servers) debts_[server] = {now};
  }
  void forget() { debts_.clear(); }

  [[nodiscard]] bool empty() const { return debts_.empty(); }
  [[nodiscard]] bool has(notices::Identity server) const { return debts_.contains(server); }
  [[nodiscard]] notices::Identities claimed() const;
  // Those that workers may go on adding to.
  [[nodiscard]] notices::Identities open() const;
  // The same as published; a debt is paid only after the workers have stopped adding to it.
  void on_publishing(notices::Identities owed) {
    in_use_.insert(owed.begin(), owed.end());
    published_ = std::move(owed);
  }
  void on_adopted() { in_use_ = published_; }

 private:
  struct Debt {
    net::Time last_wanted;
    bool is_open = false;
  };

  struct Journals {
    notices::Identities known;
    std::multimap<notices::Identity, Monitor*> unpaid;
  };

  Journals look_at_journals(const Situation& situation);

  std::map<notices::Identity, Debt> debts_;
  std::map<const Monitor*, uint64_t> misses_;  // that need no new debt
  notices::Identities published_;
  notices::Identities in_use_;
  bool may_act_alone_ = false;  // at the last look
};

}  // namespace ketamux::control
