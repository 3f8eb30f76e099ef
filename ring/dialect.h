// How each style places keys, as a choice of parts. Changing a row would empty its users' caches.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ring/distribution.h"
#include "ring/settings.h"

namespace ketamux::ring {

struct Dialect {
  // What is hashed for a member with no name of its own.
  enum class Label : uint8_t { as_written, host_and_port, without_default_port };
  // Who wins a point that two members share, and the order of modula's slots.
  enum class Order : uint8_t { by_label, by_label_length, first_listed, last_listed };
  // What a member's points are made of, and how many it has.
  enum class Points : uint8_t { none, native, md5_stepwise, md5_libketama, md5_spymemcached, key_hash, sha1 };

  std::string_view name;
  Label label;
  Order order;
  Points points;
  std::vector<Method> methods;  // the default first
  std::vector<Hash> hashes;     // likewise
  std::string_view after_path;  // in the label of a Unix socket

  // `port` is 0 for a Unix socket.
  [[nodiscard]] std::string label_of(const std::string& written, const std::string& host, uint16_t port) const;
  // The indexes of the members, in that order.
  [[nodiscard]] std::vector<size_t> sorted(std::span<const Member> members) const;
  [[nodiscard]] bool has_weights() const { return points != Points::key_hash && hashes.front() < Hash::murmur3_32; }
};

// In the order of Style.
std::span<const Dialect> dialects();
inline const Dialect& dialect_of(Style style) { return dialects()[static_cast<size_t>(style)]; }

// Whether a member that comes or goes never moves a key between two others, whatever their order in the list.
inline bool is_stable(const Settings& settings) {
  return settings.style == Style::native && settings.distribution != Method::modula;
}

// Whether a member that is ejected moves only its own keys. Replicas need that, or the copies would be in the wrong
// place.
inline bool keeps_places_on_failure(const Settings& settings) {
  return is_stable(settings) || settings.replicas > 1 || settings.style == Style::mcrouter;
}

}  // namespace ketamux::ring
