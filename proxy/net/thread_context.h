// What all the connections of one thread share.
#pragma once

#include <memory>
#include <vector>

#include "proxy/base/memory_pool.h"
#include "proxy/net/loop.h"

namespace ketamux::net {

struct ThreadContext {
  ThreadContext(Loop& thread_loop, base::MemoryBudget& budget) : loop(thread_loop), memory(budget) {}

  Loop& loop;
  base::MemoryPool memory;
  std::vector<char> scratch = std::vector<char>(size_t{256} << 10);  // see Inbox
  std::vector<std::shared_ptr<void>> orphans;  // connections that have outlived their owners, and may not be closed yet
};

}  // namespace ketamux::net
