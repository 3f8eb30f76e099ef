// Lets one thread at a time change a key that has several places, a leftover or a missed write. Nobody blocks: a waiter
// is called back. Any thread may call it, and it allocates nothing.
#pragma once

#include <array>
#include <functional>
#include <mutex>

#include "ring/hashed_key.h"

namespace ketamux::pool {

class KeyLocks {
 public:
  struct Ticket {
    ring::HashedKey key{""};         // empty for all keys
    std::function<void()> on_grant;  // called from any thread, for a ticket that had to wait
    Ticket* next = nullptr;
  };

  // True if it is granted now. Otherwise it waits, in order, provided that it has an `on_grant`.
  bool add(Ticket& ticket);
  // Of one that is granted or waits.
  void remove(Ticket& ticket);

 private:
  [[nodiscard]] bool may_line_up(const Ticket& ticket) const {
    return ticket.key.text.empty() ? lined_up_ == 0 : !are_all_locked_;
  }
  Ticket*& list_of(const Ticket& ticket) { return lists_[ticket.key.hash % lists_.size()]; }
  bool line_up(Ticket& ticket);

  std::mutex mutex_;
  std::array<Ticket*, 1024> lists_{};  // by hash, the oldest first; the first ticket of each key holds it
  size_t lined_up_ = 0;
  bool are_all_locked_ = false;
  Ticket* outside_ = nullptr;  // a ticket of all keys that waits, and those that came later
};

}  // namespace ketamux::pool
