// The keys of the items that the proxy keeps at its backends for itself. No client may write one.
#pragma once

#include <string_view>

namespace ketamux::protocol {

constexpr std::string_view kOwnPrefix = "ketamux:";

// Its CAS shows where a backend's counter stands.
constexpr std::string_view kMarkerKey = "ketamux:floor";
// See notices/board.h.
constexpr std::string_view kBoardKey = "ketamux:board";
// It never has an item. See trial.h.
constexpr std::string_view kTrialKey = "ketamux:trial";
// A hash of the value follows, so a client could spoil such an item but not forge it.
constexpr std::string_view kJournalPrefix = "ketamux:journal:";
// A hash of a client's key follows. See pool/intent.h.
constexpr std::string_view kIntentPrefix = "ketamux:intent:";

// Other keys with the prefix are the clients' to use.
inline bool is_own_key(std::string_view key) { return key == kMarkerKey || key == kBoardKey || key == kTrialKey; }
// Those that are neither listed nor copied.
inline bool is_own_item(std::string_view key) {
  return is_own_key(key) || key.starts_with(kJournalPrefix) || key.starts_with(kIntentPrefix);
}

}  // namespace ketamux::protocol
