// Converts the file of another proxy: twemproxy (nutcracker) or mcrouter.
#pragma once

#include <string>
#include <vector>

namespace ketamux::conf {

struct Imported {
  std::string yaml;
  std::vector<std::string> notes;  // what has no equal, and what became of it; each is one line
};

// Throws Mistake.
Imported import_text(const std::string& bytes);

// For a file that is no valid config. Throws a Mistake that names `import`, if the file is mcrouter's.
void refuse_mcrouter_file(const std::string& bytes);

}  // namespace ketamux::conf
