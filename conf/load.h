// Makes a Config from a file or from flags. A mistake throws std::runtime_error with the message to show.
#pragma once

#include "conf/config.h"
#include "conf/twemproxy.h"

namespace ketamux::conf {

// Messages read `FILE:LINE:COLUMN: cause`.
Config load_file(const std::string& path);
Config load_text(const std::string& yaml, const std::string& file_name);

Imported import_file(const std::string& path);

// Flags that were not given are empty.
struct Flags {
  std::vector<std::string> listen;
  std::vector<std::string> backends;
  std::string admin;
};
Config load_flags(const Flags& flags);

}  // namespace ketamux::conf
