// Finds out whether a place really holds a key's item, and removes what only looks like it.
#pragma once

#include "proxy/pool/key_places.h"

namespace ketamux::pool {

struct Finding {
  std::optional<Failure> failure;  // the place cannot be used
  bool may_hold_item = false;
  uint64_t cas = 0;  // of the item, if it was looked at
};

enum class Question : uint8_t {
  none,      // only make the place fit for a command that builds on what is there
  presence,  // also find out whether the item is there
};

// Deletes a stale value, a leftover or a placeholder. The key's lock must be held.
base::Task<Finding> inspect(KeyPlaces& places, const Place& place, Question question);

// Whether the item with this CAS was stored after the place's floor was laid.
base::Task<bool> is_above_floor(KeyPlaces& places, const Place& place, uint64_t cas);

// An mg of the proxy's own may have taken a stale item's one "you recache this" token, which is meant for a client. If
// so, this gives it back, which changes the item's CAS, and returns true.
bool return_recache_token(KeyPlaces& places, const Place& place, const protocol::Reply& reply);

// Starts a call whose reply has the item's CAS, and its value only if that is needed to tell a placeholder.
Call look_at(KeyPlaces& places, const Place& place, bool must_tell_placeholder);

}  // namespace ketamux::pool
