// A read that cannot take the plain path. It asks the key's places in their order, and the first that holds the item
// answers; so a client sees the CAS of the place at which its `cas` will run. If an owner in a later stage lacks the
// item, it is copied there before the client gets it. Nothing is ever copied back, nor within a stage.
#pragma once

#include "proxy/pool/view_keeper.h"
#include "proxy/request/handler.h"

namespace ketamux::pool {

base::Task<> read(ViewKeeper& keeper, Request& request, Caller& caller);

}  // namespace ketamux::pool
