// Expands the macros of an mcrouter file, within bounds on depth, size and work. What comes out keeps its places, and
// what comes from an included file has the place of its @import.
#pragma once

#include <filesystem>

#include "conf/import/json.h"
#include "conf/import/mcrouter_flags.h"
#include "conf/import/mcrouter_values.h"

namespace ketamux::conf::mcrouter {

// Gives the file without its `macros`. Throws Mistake.
JsonPtr expand_macros(const Json& root, const CommandLine& flags, const std::filesystem::path& folder, Notes& notes);

}  // namespace ketamux::conf::mcrouter
