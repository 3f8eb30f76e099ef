// Lets proxies that are in no fleet share a floor. The first to make a change leaves its floor in the server, as a
// *note*, and those that make the same change later take that. Else each would hide what the earlier ones had stored.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "proxy/freshness/floor.h"
#include "proxy/net/loop.h"

namespace ketamux::control {

// A change for which floors are laid.
struct Occasion {
  // Proxies detect a failure within moments of each other, while a new file can take a long time to reach all.
  static constexpr int32_t kFailureSeconds = 60;
  static constexpr int32_t kReloadSeconds = 3600;

  [[nodiscard]] std::string key() const;

  uint64_t hash;    // of the outcome, as every proxy that makes the change sees it
  int32_t seconds;  // for which its note is kept
};

struct FloorNote {
  static std::optional<FloorNote> parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  net::Duration written;  // since 1970
  uint64_t cas;           // 0 if the server was empty
  freshness::MoverTally tally;
};

// The notes that one proxy must not take: those from before it existed, and those that it has used already. Its own
// leftovers could lie above either.
struct UsedNotes {
  [[nodiscard]] bool allows(uint64_t id, const FloorNote& note) const;
  void add(uint64_t id, const FloorNote& note);

  net::Duration born{};
  std::map<uint64_t, net::Duration> latest;  // by a hash of the occasion and the server
};

}  // namespace ketamux::control
