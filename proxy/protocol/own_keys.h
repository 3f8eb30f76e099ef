// The keys of the items that the proxy keeps at its backends for itself. No client may write one.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace ketamux::protocol {

constexpr std::string_view kOwnPrefix = "ketamux:";

// Its CAS shows where a backend's counter stands.
constexpr std::string_view kMarkerKey = "ketamux:floor";
// A counter by which proxies notice each other.
constexpr std::string_view kPresenceKey = "ketamux:proxies";

// Each of these is followed by a hash.
constexpr std::string_view kFloorNotePrefix = "ketamux:floor:";
constexpr std::string_view kFleetMarkPrefix = "ketamux:era:";
constexpr size_t kHashDigits = 16;

inline std::string with_hash(std::string_view prefix, uint64_t hash) {
  return fmt::format("{}{:0{}x}", prefix, hash, kHashDigits);
}

inline bool is_with_hash(std::string_view prefix, std::string_view key) {
  return key.starts_with(prefix) && key.size() == prefix.size() + kHashDigits &&
         key.find_first_not_of("0123456789abcdef", prefix.size()) == std::string_view::npos;
}

// A floor, for other proxies to use as well.
inline std::string floor_note_key(uint64_t hash_of_occasion) { return with_hash(kFloorNotePrefix, hash_of_occasion); }
inline std::string fleet_mark_key(uint64_t hash_of_name) { return with_hash(kFleetMarkPrefix, hash_of_name); }

// Other keys with the prefix are the clients' to use.
inline bool is_own_key(std::string_view key) {
  return key == kMarkerKey || key == kPresenceKey || is_with_hash(kFloorNotePrefix, key) ||
         is_with_hash(kFleetMarkPrefix, key);
}

}  // namespace ketamux::protocol
