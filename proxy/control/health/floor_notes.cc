#include "proxy/control/health/floor_notes.h"

#include <fmt/core.h>

#include "proxy/protocol/own_keys.h"
#include "proxy/protocol/text.h"

namespace ketamux::control {

std::string Occasion::key() const { return protocol::floor_note_key(hash); }

// Later releases may add numbers at the end.
std::optional<FloorNote> FloorNote::parse(std::string_view text) {
  std::array<uint64_t, 5> numbers{};
  for (uint64_t& number : numbers) {
    const auto parsed = protocol::parse_digits(protocol::next_token(text));
    if (!parsed) return std::nullopt;
    number = *parsed;
  }
  return FloorNote{
      net::Duration(numbers[0]), numbers[1], {static_cast<uint32_t>(numbers[2]), false, numbers[3], numbers[4]}};
}

std::string FloorNote::text() const {
  return fmt::format("{} {} {} {} {}", written.count(), cas, tally.pid, tally.rescues, tally.bytes_read);
}

bool UsedNotes::allows(uint64_t id, const FloorNote& note) const {
  const auto used = latest.find(id);
  return note.written > born && (used == latest.end() || note.written > used->second);
}

void UsedNotes::add(uint64_t id, const FloorNote& note) {
  const net::Duration expired = note.written - 2 * std::chrono::seconds(Occasion::kReloadSeconds);
  if (expired > born + std::chrono::seconds(Occasion::kReloadSeconds)) {
    born = expired;
    std::erase_if(latest, [this](const auto& entry) { return entry.second <= born; });
  }
  latest[id] = note.written;
}

}  // namespace ketamux::control
