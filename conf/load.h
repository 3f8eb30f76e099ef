// Makes a Config from a file or from flags. A mistake throws std::runtime_error with the message to show.
#pragma once

#include "conf/config.h"
#include "conf/files.h"
#include "conf/import/import.h"

namespace ketamux::conf {

struct File {
  std::string path;
  bool expands_environment = false;
};

// Messages read `FILE:LINE:COLUMN: cause`.
Config load_file(const File& file);
Config load_text(const std::string& yaml, const File& file);
// With its credentials. `stamps` gets those of the files that were tried, even if it throws.
Config load_to_serve(const File& file, Stamps& stamps);

// `path` is "-" for stdin, or empty for the config that mcrouter's `flags` name or hold.
Imported import_file(const std::string& path, const std::string& flags);

// Flags that were not given are empty.
struct Flags {
  std::vector<std::string> listen;
  std::vector<std::string> backends;
  std::string admin;
};
Config load_flags(const Flags& flags);

}  // namespace ketamux::conf
