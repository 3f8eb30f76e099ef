// What one process tells the next of a pool's notices. The boards have most of it too, unless they are lost.
#pragma once

#include "proxy/control/health/server_floors.h"

namespace ketamux::control {

struct SavedNotices {
  notices::Id owner = 0;
  std::string board;  // the news, written as one
  std::map<notices::Identity, ServerFloors::Saved> floors;
  notices::Identities silent;   // a takeover does not wait for these
  notices::Ids predecessors;    // the processes that have crashed on this state, and whose notices it has yet to end
  notices::Id unused_ring = 0;  // it was claimed, and no key has gone by it
};

}  // namespace ketamux::control
