// Keeps the past short. A *fold* is an entry that bypasses at least the keys that some older ones did, and takes their
// place, with their floors. There are three kinds:
//
// - An entry that covers older ones by itself, such as the last ring of a warm-up. That hides nothing more.
// - The full ring in place of those of outages. That hides what stand-ins have held since before the last of them.
// - All keys in place of the oldest entry. That hides the items from before it ended, so the copier renews those ahead.
//
// The *digest* hides nothing more either. It takes the entries that keep from each server either all of its present
// keys or none. Those of its other keys do not matter: the ring in use will leave an entry for them, with a later
// floor.
#pragma once

#include "proxy/notices/news.h"

namespace ketamux::notices {

constexpr size_t kMostPastRings = 8;
// The items that are older than so many past rings are renewed.
constexpr size_t kAgeOfOldItems = 5;

bool replaces(const Ticked<Past>& fold, Id key, const Ticked<Past>& entry);

// Makes a fold if there are too many entries. `in_use` is the caller's own ring, and `running` has the keys of all
// rings in use. No claim can still end with a tick below `settled`.
void fold(News& news, const Ring& in_use, const Ids& running, Tick settled);

// Adds these entries to the digest, which forgets servers that are no `members`.
void digest(News& news, std::vector<Past::Part> parts, const Identities& members);

}  // namespace ketamux::notices
