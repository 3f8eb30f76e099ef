// A fleet's view names its drains, but a drain belongs to a server: the notices share it by that.
#pragma once

#include <set>

#include "conf/config.h"

namespace ketamux::fleet {

// Each is a pool and a backend's name.
using Drains = std::set<std::pair<std::string, std::string>>;

// The backends of `after` for which these drains of `before` hold, which may be the same layout. As with no fleet, a
// drain stays with its server in all pools of its cache, and passes to a new server that takes the name.
Drains drains_under(const conf::Config& after, const conf::Config& before, const Drains& drains);

}  // namespace ketamux::fleet
