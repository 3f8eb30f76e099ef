// Converts an mcrouter file: each route's plan becomes a pool, and its prefixes become `routes`.
#pragma once

#include "conf/import/import.h"
#include "conf/import/mcrouter_flags.h"
#include "conf/import/mcrouter_values.h"

namespace ketamux::conf::mcrouter {

// `root` has no macros. Throws Mistake, also for anything that would move keys or lose writes.
Imported convert(const Node& root, const CommandLine& flags, Notes& notes);

}  // namespace ketamux::conf::mcrouter
