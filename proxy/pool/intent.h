// A stand-in holds only what was written in its time, so a token read that misses there goes on to the key's returned
// home. But the miss may be the work of a write that has yet to reach the home, whose item is then older than one that
// the stand-in has shown. So a write first leaves its *intent* at the stand-in, as a short-lived item of its own.
#pragma once

#include "proxy/pool/key_places.h"

namespace ketamux::pool {

// Before commands are sent to the primary. It does nothing unless that is a stand-in with a home among its followers.
void declare_intent(KeyPlaces& places, const Place& primary);
// Before a lone proxy runs commands at the home instead. The key's lock must be held.
void withdraw_intent(KeyPlaces& places, const Place& stand_in);
// After a miss at the stand-in. A hit makes that miss final.
Call look_for_intent(KeyPlaces& places, const Place& stand_in);

}  // namespace ketamux::pool
