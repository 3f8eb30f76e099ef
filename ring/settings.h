// What decides where keys go, besides the members.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "ring/hashes.h"

namespace ketamux::ring {

// Keys that hold the same text between these two bytes have the same owner.
struct HashTag {
  char open;
  char close;

  [[nodiscard]] std::string_view hashed_part(std::string_view key) const {
    const size_t first = key.find(open);
    if (first == std::string_view::npos) return key;
    const size_t last = key.find(close, first + 1);
    if (last == std::string_view::npos || last == first + 1) return key;
    return key.substr(first + 1, last - first - 1);
  }
  bool operator==(const HashTag&) const = default;
};

enum class Method { ketama, rendezvous, modula, furc };
constexpr std::array<std::string_view, 4> kMethodNames{"ketama", "rendezvous", "modula", "furc"};

// clang-format off
enum class Style {
  native, twemproxy, libmemcached, libmemcached_weighted, spymemcached, libketama, dalli, pymemcache, gomemcache,
  mcrouter
};
// clang-format on

struct Settings {
  Method distribution = Method::ketama;
  std::optional<HashTag> hash_tag;
  Style style = Style::native;
  Hash hash = Hash::xxh3;
  size_t replicas = 1;

  bool operator==(const Settings&) const = default;
};

}  // namespace ketamux::ring
