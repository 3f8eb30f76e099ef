// The keys of the items that the proxy keeps at its backends for itself. No client may write one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ketamux::protocol {

constexpr std::string_view kOwnPrefix = "ketamux:";

// Its CAS shows where a backend's counter stands.
constexpr std::string_view kMarkerKey = "ketamux:floor";
// A counter by which proxies notice each other.
constexpr std::string_view kPresenceKey = "ketamux:proxies";
// A floor, for other proxies to use as well.
std::string floor_note_key(uint64_t hash_of_occasion);
std::string fleet_mark_key(uint64_t hash_of_name);

// Other keys with the prefix are the clients' to use.
bool is_own_key(std::string_view key);

}  // namespace ketamux::protocol
