// Reads the certificates, keys and passwords that a config names. Only serving and `check` need them.
#pragma once

#include <ctime>

#include "conf/config.h"
#include "conf/files.h"

namespace ketamux::conf {

// Fills in the config's pointers, and what a pod knows of its cluster. Each file gets its stamp before it is read.
// Throws std::runtime_error.
void open_credentials(Config& config, Stamps& stamps);

// A bearer token, without the white space around it. Throws std::runtime_error.
std::string read_token(const std::string& path, std::string_view key = "fleet.kubernetes.token_file");
// From the file, or with no path from the environment. Empty for none. Throws std::runtime_error.
std::string read_admin_token(const std::string& path);

// Of the certificates that the proxy shows to others, if there are any.
std::optional<std::time_t> first_expiry(const Config& config);

}  // namespace ketamux::conf
