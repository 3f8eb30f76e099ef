// Keeps the past short. A *fold* is an entry that bypasses at least the keys that some older ones did, and takes their
// place. It has their floors, so it hides only items that are as old as those, which costs some misses.
#pragma once

#include "proxy/notices/news.h"

namespace ketamux::notices {

constexpr size_t kMostPastRings = 8;

bool replaces(const Ticked<Past>& fold, const Ticked<Past>& entry);

// Makes a fold if there are too many entries. `in_use` is the key of the caller's own ring, and `running` has those of
// all rings in use. No claim can still end with a tick below `settled`.
void fold(News& news, Id in_use, const Ids& running, Tick settled);

}  // namespace ketamux::notices
