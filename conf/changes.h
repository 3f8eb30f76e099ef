// How two configs differ, in words.
#pragma once

#include "conf/config.h"

namespace ketamux::conf {

std::vector<std::string> describe_changes(const Config& before, const Config& after);

// Of all that it sets. Comments, the contents of the files that it names, and what is discovered play no part.
std::string hash_of(const Config& config);

// Throws std::runtime_error if a running process cannot go from one to the other.
void check_reloadable(const Config& before, const Config& after);

}  // namespace ketamux::conf
