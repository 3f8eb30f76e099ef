// What a proxy leaves to the next process: in its state folder, or in a takeover.
#pragma once

#include "proxy/control/config_history.h"
#include "proxy/control/pools.h"

namespace ketamux::control {

class ViewSource;

using Journals = std::map<pool::ServerId, freshness::SavedJournal>;

struct SavedState {
  pool::View view;                               // of its config, only the layout is saved
  Journals journals;                             // of every server after a clean stop, and else none
  std::map<std::string, net::Time> flushes_due;  // by pool: see PoolState
  ConfigHistory history;
  std::string admin;                            // its address, which helps to tell whose state this is
  std::string fleet;                            // its name, if the process was a member
  std::map<std::string, SavedNotices> notices;  // by pool; none in format 1, whose view has floors instead
  std::vector<net::Endpoint> removed_in_doubt;  // see RemovedServers
  std::map<pool::ServerId, freshness::Renumberings::Readings> renumberings;
  std::map<std::string, freshness::Backlog::Saved> backlogs;  // by far pool, after a clean stop
};

// What a process starts from.
struct Inheritance {
  std::optional<SavedState> state;
  bool is_damaged = false;  // there was a state, which cannot be used
  bool is_takeover = false;
  std::string cleared_keys;  // only a takeover passes on this table, which is too large to save
};

// All but the journals.
SavedState state_of(Pools& pools, const ConfigHistory& history);
// Publishes the inherited view, or else the first of `config`.
void publish_inheritance(Pools& pools, const ConfigPtr& config, const Inheritance& inheritance);
SavedState whole_state(Pools& pools, ViewSource& view_source);
std::string_view cleared_keys_of(const Pools& pools);

}  // namespace ketamux::control
