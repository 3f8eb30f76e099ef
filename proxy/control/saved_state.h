// What a proxy leaves to the next process: in its state folder, or in a takeover.
#pragma once

#include "proxy/control/config_history.h"
#include "proxy/control/pools.h"

namespace ketamux::control {

// A member's standing in its fleet.
struct FleetIdentity {
  std::string fleet;
  uint64_t session = 0;
  uint64_t generation = 0;
  uint64_t view_number = 0;
};

using Journals = std::map<pool::ServerId, freshness::Journal::Contents>;

struct SavedState {
  pool::View view;  // of its config, only the layout is saved
  Journals journals;
  std::map<std::string, net::Time> flushes_due;  // by pool: see PoolState
  ConfigHistory history;
  std::string admin;  // its address, which helps to tell whose state this is
  UsedNotes used_notes;
  std::optional<FleetIdentity> registration;
};

// What a process starts from.
struct Inheritance {
  std::optional<SavedState> state;
  bool distrusts_all = false;        // something was lost, so any server may hold stale values
  std::vector<std::string> suspect;  // with no state: the addresses of those that may
  bool has_predecessor = false;      // which still serves by the state's view
};

// All but the journals, the history and the registration.
SavedState state_of(Pools& pools);
// Publishes the inherited view, or else the first of `config`.
void publish_inheritance(Pools& pools, const ConfigPtr& config, const Inheritance& inheritance);
// All that they hold. If there is a `follower`, it gets each later addition: see Journal.
Journals copy_journals(Pools& pools,
                       const std::function<void(pool::ServerId, freshness::Journal::Contents)>& follower = nullptr);
void inherit_journals(Pools& pools, const Journals& journals);

}  // namespace ketamux::control
