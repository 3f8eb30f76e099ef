// Reads the files of a config, and tells whether they have changed since.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

namespace ketamux::conf {

constexpr size_t kMaxFileBytes = size_t{1} << 20;

// Up to one byte more than kMaxFileBytes. Throws std::invalid_argument with the cause.
std::string read_file(const std::string& path);

// It differs once the file is written, replaced, removed, or reached by other links.
using Stamp = std::array<int64_t, 5>;
using Stamps = std::map<std::string, Stamp>;  // by path
Stamp stamp_of(const std::string& path);

}  // namespace ketamux::conf
