// What all monitors share.
#pragma once

#include <set>
#include <unordered_map>

#include "proxy/base/broadcast.h"
#include "proxy/control/health/floor_notes.h"
#include "proxy/control/health/removed_servers.h"
#include "proxy/net/resolver.h"
#include "proxy/net/thread_context.h"
#include "proxy/pool/view/view.h"

namespace ketamux::control {

class Monitor;

struct MonitorContext {
  [[nodiscard]] base::MemoryPool& memory() const { return thread.memory; }
  pool::ServerId next_id() { return pool::ServerId{(seed | 1) << 24 ^ ++servers_made}; }

  net::ThreadContext& thread;
  net::Resolver& resolver;
  const uint64_t seed;  // drawn at random for each process
  const bool is_in_fleet;
  base::Signal view_is_adopted;  // by every worker
  base::Broadcast news;          // of any monitor
  std::shared_ptr<freshness::JournalBudget> journal_budget = std::make_shared<freshness::JournalBudget>();
  RemovedServers removed_servers;
  // Kept by a fleet's leader: the endpoints, as text, at which some member has a write in doubt.
  std::set<std::string> doubted_by_fleet;
  UsedNotes used_notes;
  std::unordered_map<pool::ServerId, Monitor*> monitors;  // all that exist
  bool is_paused = false;                                 // workers are to come to rest, and get no repairs
  bool has_left_fleet = false;                            // workers reach no server any more
  bool is_joining_fleet = false;  // nor yet, while the journals are worked off for its first view
  uint32_t servers_made = 0;
};

}  // namespace ketamux::control
