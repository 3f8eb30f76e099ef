// Keeps the past short. A *fold* is an entry that bypasses at least the keys that some older ones did, and takes their
// place. It has their floors, so it hides only items that are as old as those, which costs some misses.
//
// The *digest* is a fold that costs none. It takes the entries that keep from each server either all of its present
// keys or none. Those of its other keys do not matter: the ring in use will leave an entry for them, with a later
// floor.
#pragma once

#include "proxy/notices/news.h"

namespace ketamux::notices {

constexpr size_t kMostPastRings = 8;

bool replaces(const Ticked<Past>& fold, Id key, const Ticked<Past>& entry);

// Makes a fold if there are too many entries. `in_use` is the key of the caller's own ring, and `running` has those of
// all rings in use. No claim can still end with a tick below `settled`.
void fold(News& news, Id in_use, const Ids& running, Tick settled);

// Adds these entries to the digest, which forgets servers that are no `members`.
void digest(News& news, std::vector<Past::Part> parts, const Identities& members);

}  // namespace ketamux::notices
