// How two configs differ, in words.
#pragma once

#include "conf/config.h"

namespace ketamux::conf {

std::vector<std::string> describe_changes(const Config& before, const Config& after);

// Throws std::runtime_error if a running process cannot go from one to the other.
void check_reloadable(const Config& before, const Config& after);

}  // namespace ketamux::conf
