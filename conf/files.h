// Reads the files of a config, and tells whether they have changed since.
#pragma once

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <map>
#include <string>
#include <system_error>

namespace ketamux::conf {

constexpr size_t kMaxFileBytes = size_t{1} << 20;

// Up to one byte more than kMaxFileBytes. Throws std::invalid_argument with the cause.
inline std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad())
    throw std::invalid_argument("cannot read the file: " + std::generic_category().message(errno));
  return text.substr(0, static_cast<size_t>(file.gcount()));
}

// It differs once the file is written, replaced, removed, or reached by other links.
using Stamp = std::array<int64_t, 5>;
using Stamps = std::map<std::string, Stamp>;  // by path

inline Stamp stamp_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {};
  return {static_cast<int64_t>(status.st_dev), static_cast<int64_t>(status.st_ino), status.st_size,
          status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

}  // namespace ketamux::conf
