// How much memory one client may take. Every allowance is a part of what is still free, so greedy clients slow down
// long before modest ones notice, and no list of clients is needed.
#pragma once

#include "proxy/net/memory_pool.h"

namespace ketamux::client::allowance {

// For the requests that it has under way, and the replies that it has not read.
inline size_t window(const net::MemoryPool& pool) { return std::min(pool.free() / 16, size_t{4} << 20); }

// For replies that turned out larger than expected. Past this they are dropped, and fetched again in their turn.
inline size_t overdraft(const net::MemoryPool& pool) { return pool.free() / 4; }

// For one read from its socket, all of which may have to wait in the proxy.
inline size_t read(const net::MemoryPool& pool) { return std::clamp(pool.free() / 64, size_t{512}, size_t{127} << 10); }

// Whether the one message that a client needs in order to go on fits. The last eighth is kept for small ones.
inline bool admits(const net::MemoryPool& pool, size_t bytes) {
  if (bytes <= 1024) return true;
  return bytes + (bytes > size_t{32} << 10 ? pool.budget().limit / 8 : 0) <= pool.free();
}

}  // namespace ketamux::client::allowance
