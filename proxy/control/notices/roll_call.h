// Finds out which proxies are gone. At rest nobody writes to the boards, so now and then one posts a *call*, and all
// answer with a new notice. One that has not, a lease and a quarter later, has stopped serving.
#pragma once

#include "proxy/control/notices/host.h"
#include "proxy/control/notices/lease.h"

namespace ketamux::control {

class RollCall {
 public:
  explicit RollCall(const Self& self) : self_(self) {}

  // Something has changed that will need the others' answers.
  void want() { is_wanted_ = true; }
  // This process knows its predecessor's notice, so any other stopped one is another proxy's.
  void note_inheritance() { has_inherited_ = true; }
  // Takes up the others' calls. True if it is time for one of its own.
  bool is_due(const notices::News& news, size_t peers, net::Duration lease, net::Duration now);
  void call(notices::Tick tick, net::Duration now) {
    latest_ = tick;
    called_at_ = now;
    is_wanted_ = false;
  }
  [[nodiscard]] notices::Tick latest() const { return latest_; }

  // The owners whose notices are to be ended. `posted_call` is on all boards that answer. A stopped owner's debts wait
  // for its successor, but not while one of those servers is `usable`.
  std::vector<notices::Id> find_absent(const notices::News& news, notices::Id owner, notices::Tick posted_call,
                                       const Round& round, const std::function<bool(notices::Identity)>& is_usable,
                                       net::Duration now);
  // It was called half a lease ago, and has not answered yet.
  [[nodiscard]] bool is_late(notices::Id owner) const { return late_.contains(owner); }

 private:
  const Self& self_;
  notices::Tick latest_ = 0;
  net::Duration called_at_{};
  bool is_wanted_ = false;
  bool has_looked_ = false;
  bool has_inherited_ = false;
  notices::Ids late_;
  std::map<notices::Id, std::pair<notices::Tick, net::Duration>> silent_since_;
};

// Each of its claims becomes a past entry.
void end_notice(notices::News& news, notices::Id owner, notices::Tick tick);
void end_ring(notices::News& news, notices::Id id, const notices::Ring* ring, notices::Tick tick,
              const notices::Blobs& blobs = {});

}  // namespace ketamux::control
