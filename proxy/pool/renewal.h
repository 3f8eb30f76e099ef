// To *renew* an item is to give it a new CAS at one server, and so to lift it above all of that server's floors. It is
// an append of nothing, which keeps the value, the flags and the lifetime whatever clients do meanwhile. An item
// that is marked as stale is left out. A server that does not evict deletes the item if it has no room.
#pragma once

#include "proxy/pool/view_keeper.h"

namespace ketamux::pool {

// False if the server may be left with an item of the key that is believed, and has a CAS of at most `up_to`.
base::Task<bool> renew(ViewKeeper& keeper, HashedKey key, ServerId server, uint64_t up_to);

}  // namespace ketamux::pool
