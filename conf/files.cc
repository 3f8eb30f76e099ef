#include "conf/files.h"

#include <sys/stat.h>

#include <cerrno>
#include <fstream>
#include <system_error>

namespace ketamux::conf {

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad())
    throw std::invalid_argument("cannot read the file: " + std::generic_category().message(errno));
  return text.substr(0, static_cast<size_t>(file.gcount()));
}

Stamp stamp_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  return {static_cast<int64_t>(status.st_dev), static_cast<int64_t>(status.st_ino), status.st_size,
          status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

}  // namespace ketamux::conf
