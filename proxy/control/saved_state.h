// What a proxy leaves to the next process: in its state folder, or in a takeover.
#pragma once

#include "proxy/control/config_history.h"
#include "proxy/control/pools.h"

namespace ketamux::control {

class ViewSource;

// A member's standing in its fleet.
struct FleetIdentity {
  std::string fleet;
  uint64_t session = 0;
  uint64_t generation = 0;
  uint64_t view_number = 0;
};

using Journals = std::map<pool::ServerId, freshness::SavedJournal>;

struct SavedState {
  pool::View view;  // of its config, only the layout is saved
  Journals journals;
  std::map<std::string, net::Time> flushes_due;  // by pool: see PoolState
  ConfigHistory history;
  std::string admin;  // its address, which helps to tell whose state this is
  UsedNotes used_notes;
  std::optional<FleetIdentity> registration;
  std::vector<net::Endpoint> removed_in_doubt;  // see RemovedServers
  std::map<pool::ServerId, freshness::Renumberings::Readings> renumberings;
};

// What a process starts from.
struct Inheritance {
  std::optional<SavedState> state;
  bool distrusts_all = false;  // something was lost, so any server may hold stale values
  std::string cleared_keys;    // only a takeover passes on this table, which is too large to save
};

// All but the journals and the registration.
SavedState state_of(Pools& pools, const ConfigHistory& history);
// Publishes the inherited view, or else the first of `config`.
void publish_inheritance(Pools& pools, const ConfigPtr& config, const Inheritance& inheritance);
SavedState whole_state(Pools& pools, ViewSource& view_source);
std::string_view cleared_keys_of(const Pools& pools);
// What a process with this config makes of the state that a running one hands over.
Inheritance taken_over(SavedState state, std::string cleared_keys, const conf::Config& config);

}  // namespace ketamux::control
