// The write path, for one proxy and for many, with replicas and in a warm-up:
//
//   1. Claim the followers (followers.h), and meanwhile clean the primary (inspection.h).
//   2. Run the commands at the primary, and fetch the item behind them.
//   3. Fill the followers, even if the commands changed nothing. Then give the primary's replies.
//
// A *copy* is the same with no commands.
//
// A place that does not answer has the key put in its journal, and the write is confirmed once that place is owed. A
// proxy that is alone goes on without it at once. Among others, the place has to leave the ring, and a write that has
// not run yet is *put off* until then. So is one whose only working place still awaits its floor.
//
// A displaced home has the key deleted beside step 2. Only the replies wait for that, with the key's lock given back,
// so a server that is no place never makes a command run late.
#pragma once

#include "proxy/pool/followers.h"

namespace ketamux::pool {

// Runs writes of one key together, and ends each. They have the same effect and the same lane. The key's lock must be
// held. `kept` holds what the batch before has left, if the lock has been with nobody else since. False if they
// are put off. If their replies have yet to wait, a task in `unconfirmed` ends them.
base::Task<bool> write(ViewKeeper& keeper, HashedKey key, std::span<Request* const> requests, KeptClaims& kept,
                       base::TaskGroup& unconfirmed);

struct Copied {
  bool is_whole = false;  // each follower has the item, or there is none that could ever be copied
  bool has_stored = false;
  bool has_new_cas = false;  // the primary's item has: see return_recache_token()
};

// Fills these of the key's followers, or all of them. It does nothing if the key is busy, or a hand-over is in the way.
base::Task<Copied> copy(ViewKeeper& keeper, HashedKey key, std::optional<PlaceSet> targets);

}  // namespace ketamux::pool
