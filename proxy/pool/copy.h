// Copies an item forward, to the owners in later stages that lack it. That is all there is to a warm-up, and to the
// refilling of a replica.
//
// A copy first reserves its target, then fetches, and then fills the placeholder by its CAS. A write visits the source
// before the target, so it either comes before the fetch or spoils the placeholder. That holds across proxies too.
#pragma once

#include "proxy/pool/inspection.h"

namespace ketamux::pool {

inline bool is_target(const Place& place, const Place& holder) { return place.is_owner && place.stage > holder.stage; }

// The key's lock must be held. With Question::none, the targets are expected to lack the item. True if the holder's
// item has a new CAS afterwards: see return_recache_token().
base::Task<bool> copy_forward(KeyPlaces& places, const Place& holder, Question question);

// In a fleet, the way in which a later place follows a change at `holder`: a copy whose placeholder takes the place of
// whatever is there. Of members that do so at once, the last to reserve fetches all their changes, and only its copy is
// stored. If the target may still hold its old item afterwards, this tells why.
base::Task<std::optional<Failure>> copy_anew(KeyPlaces& places, const Place& holder, const Place& target);

}  // namespace ketamux::pool
