// What all monitors share.
#pragma once

#include <unordered_map>

#include "proxy/base/broadcast.h"
#include "proxy/control/health/poster.h"
#include "proxy/control/health/removed_servers.h"
#include "proxy/net/resolver.h"
#include "proxy/net/thread_context.h"
#include "proxy/pool/view/view.h"

namespace ketamux::control {

struct MonitorContext {
  [[nodiscard]] base::MemoryPool& memory() const { return thread.memory; }
  pool::ServerId next_id() { return pool::ServerId{(seed | 1) << 24 ^ ++servers_made}; }

  net::ThreadContext& thread;
  net::Resolver& resolver;
  const uint64_t seed;  // drawn at random for each process
  std::function<std::shared_ptr<Poster>(const conf::Pool&)> poster_for;
  base::Signal view_is_adopted{thread.loop};  // by every worker
  base::Broadcast news;                       // of any monitor
  base::Broadcast notices_changed;
  std::shared_ptr<freshness::JournalBudget> journal_budget = std::make_shared<freshness::JournalBudget>();
  RemovedServers removed_servers;
  std::unordered_map<pool::ServerId, Monitor*> monitors;  // all that exist
  size_t large_reads = 0;                                 // of boards
  base::Signal large_read_ended{thread.loop};
  bool is_paused = false;   // workers are to come to rest, and get only the repairs that writes wait for
  bool is_leaving = false;  // workers have ended
  bool is_silent = false;   // a successor has the state
  uint32_t servers_made = 0;
};

}  // namespace ketamux::control
