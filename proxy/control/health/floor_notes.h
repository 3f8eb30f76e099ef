// Lets proxies that are in no fleet share a floor. The first to make a change leaves its floor in the server, as a
// *note*, and those that make the same change later take that. Else each would hide what the earlier ones had stored.
#pragma once

#include <fmt/core.h>

#include <map>
#include <optional>
#include <string>

#include "proxy/freshness/floor.h"
#include "proxy/net/loop.h"
#include "proxy/protocol/own_keys.h"
#include "proxy/protocol/text.h"

namespace ketamux::control {

// A change for which floors are laid.
struct Occasion {
  // Proxies detect a failure within moments of each other, while a new file can take a long time to reach all.
  static constexpr int32_t kFailureSeconds = 60;
  static constexpr int32_t kReloadSeconds = 3600;

  [[nodiscard]] std::string key() const { return protocol::floor_note_key(hash); }

  uint64_t hash;    // of the outcome, as every proxy that makes the change sees it
  int32_t seconds;  // for which its note is kept
};

struct FloorNote {
  // Later releases may add numbers at the end.
  static std::optional<FloorNote> parse(std::string_view text) {
    std::array<uint64_t, 5> numbers{};
    for (uint64_t& number : numbers) {
      const auto parsed = protocol::parse_digits(protocol::next_token(text));
      if (!parsed) return std::nullopt;
      number = *parsed;
    }
    return FloorNote{
        net::Duration(numbers[0]), numbers[1], {static_cast<uint32_t>(numbers[2]), false, numbers[3], numbers[4]}};
  }

  [[nodiscard]] std::string text() const {
    return fmt::format("{} {} {} {} {}", written.count(), cas, tally.pid, tally.rescues, tally.bytes_read);
  }

  net::Duration written;  // since 1970
  uint64_t cas;           // 0 if the server was empty
  freshness::MoverTally tally;
};

// The notes that one proxy must not take: those from before it existed, and those that it has used already. Its own
// leftovers could lie above either.
struct UsedNotes {
  [[nodiscard]] bool allows(uint64_t id, const FloorNote& note) const {
    const auto used = latest.find(id);
    return note.written > born && (used == latest.end() || note.written > used->second);
  }

  void add(uint64_t id, const FloorNote& note) {
    const net::Duration expired = note.written - 2 * std::chrono::seconds(Occasion::kReloadSeconds);
    if (expired > born + std::chrono::seconds(Occasion::kReloadSeconds)) {
      born = expired;
      std::erase_if(latest, [this](const auto& entry) { return entry.second <= born; });
    }
    latest[id] = note.written;
  }

  net::Duration born{};
  std::map<uint64_t, net::Duration> latest;  // by a hash of the occasion and the server
};

}  // namespace ketamux::control
