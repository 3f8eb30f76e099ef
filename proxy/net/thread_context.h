// What all the connections of one thread share.
#pragma once

#include <vector>

#include "proxy/net/loop.h"
#include "proxy/net/memory_pool.h"

namespace ketamux::net {

struct ThreadContext {
  ThreadContext(Loop& thread_loop, MemoryBudget& budget) : loop(thread_loop), memory(budget) {}

  Loop& loop;
  MemoryPool memory;
  std::vector<char> scratch = std::vector<char>(size_t{256} << 10);  // see Inbox
};

}  // namespace ketamux::net
