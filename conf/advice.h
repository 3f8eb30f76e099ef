// What is allowed in a config, but probably not meant.
#pragma once

#include <string>
#include <vector>

#include "conf/config.h"

namespace ketamux::conf {

// `ring` is the pool's ring_in_service().
std::vector<std::string> warnings_about(const Config& config, size_t pool, const ring::Ring& ring);
// Once the credentials are open.
std::vector<std::string> warnings_about_access(const Config& config);

}  // namespace ketamux::conf
