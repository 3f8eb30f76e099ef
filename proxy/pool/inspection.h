// Finds out whether a place really holds a key's item, and removes what only looks like it.
#pragma once

#include "proxy/pool/key_places.h"

namespace ketamux::pool {

struct Inspection {
  std::optional<Failure> failure;  // the place cannot be used
  bool is_empty = false;           // it is known to hold no item now
};

// Makes the place fit for a command that builds on what is there, by deleting a stale value or a leftover. With
// `must_look` it deletes a placeholder too, and finds out whether an item is left. Unless the trust is `by_cas`,
// the key's lock must be held.
base::Task<Inspection> clean(KeyPlaces& places, const Place& place, bool must_look);

// The last word on the place's item with this CAS, for which the server may have to be asked for its stats.
base::Task<Trust> settle_trust(KeyPlaces& places, const Place& place, uint64_t cas);

// An mg of the proxy's own may have taken a stale item's one "you recache this" token, which is meant for a client. If
// so, this gives it back, which changes the item's CAS. Else it makes no call.
Call return_recache_token(KeyPlaces& places, const Place& place, const protocol::Reply& reply);

// Starts a call whose reply has the item's CAS, and its value only if that is needed to tell a placeholder.
Call look_at(KeyPlaces& places, const Place& place, bool must_tell_placeholder);

}  // namespace ketamux::pool
