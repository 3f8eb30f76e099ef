// Which items the copier has to renew. Only so many past rings are remembered, and the floors of the oldest then hide
// all that lies under them: see notices/folding.h. So the items that still count are lifted some changes ahead.
#pragma once

#include <map>

#include "proxy/pool/view/view.h"

namespace ketamux::control {

// For each owner that may have old items, the highest CAS of one.
std::map<pool::ServerId, uint64_t> old_items_of(const pool::PoolView& view);

}  // namespace ketamux::control
