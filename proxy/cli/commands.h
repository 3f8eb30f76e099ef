// What each command does, once its arguments are read.
#pragma once

#include "conf/config.h"

namespace ketamux::cli {

void serve(const conf::Config& config);
void check(const std::string& file, const conf::Config& config);
// Reads the keys from stdin if none is given.
void locate(const conf::Config& config, const std::vector<std::string>& keys);

}  // namespace ketamux::cli
