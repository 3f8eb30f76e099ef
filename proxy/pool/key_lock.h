// A worker's hold on a key's lock, or on those of all keys.
#pragma once

#include "proxy/pool/view_keeper.h"

namespace ketamux::pool {

// The holder may have to wait out the timeout of one silent server after another, and then a hand-over.
inline net::Duration longest_wait_for_key(const conf::Pool& pool) {
  return 3 * pool.timeout + std::chrono::milliseconds(200);
}

class KeyLock {
 public:
  // The empty key stands for all. The key must outlast this.
  KeyLock(ViewKeeper& keeper, HashedKey key) : keeper_(keeper), ticket_{key} {}
  ~KeyLock();
  KeyLock(const KeyLock&) = delete;
  KeyLock& operator=(const KeyLock&) = delete;

  // Only if that needs no wait, and writes may go.
  bool try_take();
  // The same, for a copy to these followers.
  bool try_take_for(std::span<const ServerId> targets);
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
