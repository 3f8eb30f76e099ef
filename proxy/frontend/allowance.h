// How much memory one client may take. Every allowance is a part of what is still free, so greedy clients slow down
// long before modest ones notice, and no list of clients is needed.
//
// Memory that is of no use until more is granted (a reply out of turn, part of a long line) must leave a margin. Else
// all of it could be held by clients that wait for each other. So as memory fills, these stop in turn:
//
//   free    what stops
//   1/2     large reads from sockets, and large replies out of turn
//   3/8     deep pipelines
//   1/4     large uploads, and all replies out of turn
//   1/8     large replies
#pragma once

#include <utility>

#include "proxy/net/block.h"

namespace ketamux::frontend::allowance {

constexpr size_t kTinyBytes = 1024;
constexpr size_t kSmallBytes = size_t{32} << 10;

// What is free beyond so many eighths of the limit.
inline size_t free_beyond(const base::MemoryPool& pool, size_t eighths) {
  const size_t free = pool.free();
  return free - std::min(free, pool.budget().limit / 8 * eighths);
}

// For the requests that it has under way, and the replies that it has not read.
inline size_t window(const base::MemoryPool& pool) {
  return std::min(std::max(free_beyond(pool, 3) / 8, pool.free() / 1024), size_t{4} << 20);
}

// With no window left, a client may still have one request under way, unless it is such requests that fill the memory.
inline bool admits_lone_request(const base::MemoryPool& pool, size_t slow_path_bytes_of_all_threads) {
  return slow_path_bytes_of_all_threads <= pool.budget().limit / 16;
}

// For one read from its socket, all of which may have to wait in the proxy.
inline size_t read(const base::MemoryPool& pool) {
  return std::clamp(std::max(free_beyond(pool, 4) / 64, pool.free() / 32768), size_t{512}, size_t{127} << 10);
}

// Whether the one message that a client needs in order to go on fits.
inline bool admits(const base::MemoryPool& pool, size_t bytes) {
  return bytes <= kTinyBytes || net::Block::footprint(bytes) <= free_beyond(pool, bytes > kSmallBytes ? 1 : 0);
}

// The same for a value that it is about to send, which takes as long as the client likes.
inline bool admits_upload(const base::MemoryPool& pool, size_t bytes) {
  return bytes <= kTinyBytes || net::Block::footprint(bytes) <= free_beyond(pool, bytes > kSmallBytes ? 2 : 0);
}

inline bool leaves_margin(const base::MemoryPool& pool, size_t bytes) {
  return bytes <= kTinyBytes || net::Block::footprint(bytes) <= free_beyond(pool, bytes > kSmallBytes ? 4 : 2);
}

// Whether a client that holds `held` may keep a reply that it cannot pass on yet.
inline bool may_keep(const base::MemoryPool& pool, size_t held, size_t bytes) {
  return 4 * (held + bytes) <= pool.free() && leaves_margin(pool, bytes);
}

// The right of one client at a time to read a long line into the margin.
class MarginClaim {
 public:
  explicit MarginClaim(base::MemoryBudget& budget) : budget_(budget) {}
  ~MarginClaim() { give_up(); }
  MarginClaim(const MarginClaim&) = delete;
  MarginClaim& operator=(const MarginClaim&) = delete;

  bool take() { return held_ = held_ || !budget_.margin_taken.exchange(true); }
  void give_up() {
    if (std::exchange(held_, false)) budget_.margin_taken = false;
  }

 private:
  base::MemoryBudget& budget_;
  bool held_ = false;
};

}  // namespace ketamux::frontend::allowance
