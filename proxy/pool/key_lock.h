// A worker's hold on a key's lock, or on those of all keys.
#pragma once

#include "proxy/pool/view_keeper.h"

namespace ketamux::pool {

class KeyLock {
 public:
  // The empty key stands for all. The key must outlast this.
  KeyLock(ViewKeeper& keeper, HashedKey key) : keeper_(keeper), ticket_{key} {}
  ~KeyLock();
  KeyLock(const KeyLock&) = delete;
  KeyLock& operator=(const KeyLock&) = delete;

  // Only if that needs no wait, and writes may go. With `targets`, it is enough that a copy to those may.
  bool try_take(std::span<const ServerId> targets = {});
  // Waits until it is held and writes may go. False if that takes too long.
  base::Task<bool> take();

  [[nodiscard]] base::MemoryPool& memory() const { return keeper_.memory(); }

 private:
  void count(stats::Proxy counter) { keeper_.worker().counters.add(counter); }

  ViewKeeper& keeper_;
  KeyLocks::Ticket ticket_;
  bool has_ticket_ = false;
};

}  // namespace ketamux::pool
