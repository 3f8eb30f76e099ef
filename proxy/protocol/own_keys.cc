#include "proxy/protocol/own_keys.h"

#include <fmt/core.h>

namespace ketamux::protocol {
namespace {

constexpr std::string_view kFloorNotePrefix = "ketamux:floor:";
constexpr std::string_view kFleetMarkPrefix = "ketamux:era:";
constexpr size_t kHashDigits = 16;

std::string with_hash(std::string_view prefix, uint64_t hash) {
  return fmt::format("{}{:0{}x}", prefix, hash, kHashDigits);
}

bool is_with_hash(std::string_view prefix, std::string_view key) {
  return key.starts_with(prefix) && key.size() == prefix.size() + kHashDigits &&
         key.find_first_not_of("0123456789abcdef", prefix.size()) == std::string_view::npos;
}

}  // namespace

std::string floor_note_key(uint64_t hash_of_occasion) { return with_hash(kFloorNotePrefix, hash_of_occasion); }
std::string fleet_mark_key(uint64_t hash_of_name) { return with_hash(kFleetMarkPrefix, hash_of_name); }

bool is_own_key(std::string_view key) {
  return key == kMarkerKey || key == kPresenceKey || is_with_hash(kFloorNotePrefix, key) ||
         is_with_hash(kFleetMarkPrefix, key);
}

}  // namespace ketamux::protocol
