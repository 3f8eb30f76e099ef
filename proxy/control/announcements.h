// Tells the operator what has changed.
#pragma once

#include <map>

#include "proxy/control/events.h"
#include "proxy/control/health/monitor.h"
#include "proxy/control/status.h"

namespace ketamux::control {

std::string_view name_of(State state);

// What the operator has last been told of one server.
struct Announced {
  State state = State::up;
  uint64_t ejections = 0;
  uint64_t overflows = 0;
  uint64_t restarts = 0;
  std::vector<Fallback> fallbacks;
  bool is_unreachable = false;
  std::time_t last_restart_time = 0;  // while it was not drained
};

// A line for each way in which the member differs from `announced`, which it then updates.
void announce_member(const Monitor& monitor, State state, const conf::Pool& pool, size_t members_up,
                     Announced& announced, Events& events);
// For a server that stays in service for the other proxies' sake.
void announce_reach(const Monitor& monitor, const conf::Pool& pool, Events& events);
void announce_move(const Monitor& monitor, const conf::Pool& pool, Events& events);
void announce_other_proxies(const conf::Pool& pool, bool have_come, Events& events);
void announce_cut(const conf::Pool& pool, bool has_begun, Events& events);
void announce_disagreement(const conf::Pool& pool, double share, const std::vector<PeerStatus>& peers, Events& events);
void announce_items_left(const std::string& backend, const conf::Pool& pool, const std::string& cause, Events& events);
void announce_items_lost(const std::string& backend, const conf::Pool& pool, Events& events);
void announce_renewal(const conf::Pool& pool, bool has_begun, Events& events);
void announce_old_items(const std::string& backend, const conf::Pool& pool, const std::string& cause, Events& events);
void announce_fold(const conf::Pool& pool, notices::Tick ring_ended, Events& events);
void announce_copies(const conf::Pool& pool, const MoveStatus& move, net::Duration spent, Events& events);
void announce_warm_up(const conf::Pool& pool, bool has_begun, Events& events);

std::string list_changes(const conf::Config& before, const conf::Config& after);

// By the pool's name.
using Layouts = std::map<std::string, pool::LayoutPtr>;
// What changed, and how many keys that moves. It samples the rings, which takes a while.
std::string describe_reload(const conf::Config& before, const conf::Config& after, const Layouts& old_layouts,
                            const Layouts& new_layouts);

// Those that an operator should hear of.
std::vector<Fallback> fallbacks_of(const std::optional<Abilities>& abilities, const conf::Pool& pool);

}  // namespace ketamux::control
