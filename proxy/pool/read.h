// A read that cannot take the plain path. It asks the key's places in turn, and the first that holds the item answers.
// If an owner in a later stage lacks the item, it is copied there before the client gets it. A read never copies back,
// nor within a stage.
#pragma once

#include "proxy/pool/view_keeper.h"
#include "proxy/request/handler.h"

namespace ketamux::pool {

base::Task<> read(ViewKeeper& keeper, Request& request, Caller& caller);

}  // namespace ketamux::pool
