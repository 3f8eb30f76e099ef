// flush_all, for every server of a pool. One that cannot run it gets it from its journal, before it serves again.
#pragma once

#include "proxy/pool/view_keeper.h"

namespace ketamux::pool {

base::Task<> flush(ViewKeeper& keeper, Request& request);

}  // namespace ketamux::pool
