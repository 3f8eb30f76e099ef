// Keeps the past short. A *fold* is an entry that bypasses at least the keys that some older ones did, and takes their
// place, with their floors. Two kinds hide nothing more:
//
// - An entry that covers older ones by itself, such as the last ring of a warm-up.
// - All keys in place of the oldest entries, once the items from before those have been renewed.
//
// Nor does the *digest*. It takes the entries that keep from each server either all of its present keys or none. Those
// of its other keys do not matter: the ring in use will leave an entry for them, with a later floor.
//
// If the past still grows too long, a fold costs misses. It is the full ring in place of entries with the same homes,
// which hides the older items of stand-ins and sources, or else all keys in place of the oldest.
#pragma once

#include "proxy/notices/news.h"

namespace ketamux::notices {

constexpr size_t kMostPastRings = 12;

bool replaces(const Ticked<Past>& fold, Id key, const Ticked<Past>& entry);

// The items from before the entry with this tick are to be renewed. 0 while the past is short.
Tick renewal_due(const News& news, const Ring& in_use, bool has_member_out);
// The servers at which the proxies with this copier have done that.
Identities renewed_by(const News& news, Id copier, Tick tick);

// Makes a fold if one is due. `in_use` is the caller's own ring, and `holders` are the servers whose items count.
// `running` has the keys of all rings in use. No claim can still end with a tick below `settled`.
void fold(News& news, const Ring& in_use, const Identities& holders, const Ids& running, Tick settled);

// Adds these entries to the digest, which forgets servers that are no `members`.
void digest(News& news, std::vector<Past::Part> parts, const Identities& members);

// The tick of the newest ring that was folded at the cost of misses, or 0. The fold has the floors of that ring.
Tick forgotten_up_to(const News& news);

}  // namespace ketamux::notices
