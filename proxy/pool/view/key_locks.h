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
  struct Claim {
    ring::HashedKey key{""};         // empty for all keys
    std::function<void()> on_grant;  // called from any thread, for a claim that had to wait
    Claim* next = nullptr;
  };

  // True if it is granted now. Otherwise it waits, in order, provided that it has an `on_grant`.
  bool add(Claim& claim);
  // Of one that is granted or waits.
  void remove(Claim& claim);

 private:
  [[nodiscard]] bool may_line_up(const Claim& claim) const {
    return claim.key.text.empty() ? lined_up_ == 0 : !are_all_locked_;
  }
  Claim*& list_of(const Claim& claim) { return lists_[claim.key.hash % lists_.size()]; }
  bool line_up(Claim& claim);

  std::mutex mutex_;
  std::array<Claim*, 1024> lists_{};  // by hash, the oldest first; the first claim of each key holds it
  size_t lined_up_ = 0;
  bool are_all_locked_ = false;
  Claim* outside_ = nullptr;  // a claim of all keys that waits, and those that came later
};

}  // namespace ketamux::pool
