// A key with its position on a native ring. That hash is worked out once for a request, and serves every table too.
#pragma once

#include "ring/xxh3.h"

namespace ketamux::ring {

inline uint32_t native_position(std::string_view key) { return static_cast<uint32_t>(xxh3(key) >> 32); }

struct HashedKey {
  explicit HashedKey(std::string_view key) : hash(native_position(key)), text(key) {}
  HashedKey(uint32_t its_hash, std::string_view key) : hash(its_hash), text(key) {}

  bool operator==(const HashedKey&) const = default;
  bool operator<(const HashedKey& other) const { return hash != other.hash ? hash < other.hash : text < other.text; }

  uint32_t hash;
  std::string_view text;
};

}  // namespace ketamux::ring
