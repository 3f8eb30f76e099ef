// The pools of the process, as the workers find them.
#pragma once

#include <map>
#include <string>

#include "proxy/routing/board.h"
#include "proxy/routing/key_locks.h"
#include "proxy/routing/snapshot.h"

namespace ketamux::routing {

// The part of a pool that all threads share.
struct SharedPool {
  SharedPool(Bell& bell, size_t workers, std::function<void()> on_adopted)
      : board(bell, workers, std::move(on_adopted)) {}

  Board<Snapshot> board;
  KeyLocks locks;
  std::atomic<net::Time> flush_due = net::Time::min();  // of a delayed flush_all
};

// Immutable once published.
struct Directory {
  uint64_t version;
  std::shared_ptr<const conf::Config> config;
  std::map<std::string, std::shared_ptr<SharedPool>> pools;  // those of the config, and any that the next will add
};

}  // namespace ketamux::routing
