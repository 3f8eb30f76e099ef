// Converts an mcrouter file: each route's plan becomes a pool, and its prefixes become `routes`.
#pragma once

#include "conf/document.h"
#include "conf/import/import.h"

namespace ketamux::conf::mcrouter {

// Throws Mistake, also for anything that would move keys or lose writes.
Imported convert(const Node& root);

}  // namespace ketamux::conf::mcrouter
