// What is allowed in a config, but probably not meant.
#pragma once

#include <string>
#include <vector>

#include "conf/config.h"

namespace ketamux::conf {

// `shares` are those of the pool's full ring.
std::vector<std::string> warnings_about(const Config& config, size_t pool_index, const std::vector<double>& shares);

}  // namespace ketamux::conf
