// Tells every thread's near caches which keys have been written through this process, in any pool. Any worker reads
// and writes it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace ketamux::pool {

// Keys share its counters by hash, so a write may cost another key a fetch.
class WriteTally {
 public:
  // Call it before a key is first read by of(). Until then a write costs one load.
  void begin_counting() { is_counting_ = true; }

  // When a write has ended in any way, and before its client hears of that.
  void count_write(uint32_t hash) {
    if (is_counting_) ++writes_[hash % writes_.size()];
  }
  void count_flush() { ++flushes_; }
  // A value that was fetched after this was read has missed no ended write, for as long as this stays the same.
  [[nodiscard]] uint64_t of(uint32_t hash) const { return writes_[hash % writes_.size()] + flushes_; }

 private:
  std::atomic<bool> is_counting_ = false;
  std::atomic<uint64_t> flushes_ = 0;
  alignas(64) std::array<std::atomic<uint64_t>, 16384> writes_{};
};

}  // namespace ketamux::pool
