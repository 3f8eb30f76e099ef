// Converts the file of another proxy: twemproxy (nutcracker) or mcrouter.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ketamux::conf {
namespace mcrouter {
class CommandLine;
}  // namespace mcrouter

struct Imported {
  std::string yaml;
  std::vector<std::string> notes;  // what has no equal, and what became of it; each is one line
};

// `folder` is where the files are that an mcrouter file includes. Throws Mistake.
Imported import_text(const std::string& bytes, const mcrouter::CommandLine& flags, const std::filesystem::path& folder);

// For a file that is no valid config. Throws a Mistake that names `import`, if the file is mcrouter's.
void refuse_mcrouter_file(const std::string& bytes);

}  // namespace ketamux::conf
