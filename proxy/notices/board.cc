#include "proxy/notices/board.h"

#include <fmt/core.h>

#include <charconv>

namespace ketamux::notices {
namespace {

constexpr std::string_view kStart = "ketamux board ";
constexpr uint64_t kFormat = 1;
constexpr Identity kHighestIdentity = (uint64_t{1} << 52) - 1;
// So that no clock can be made to run over.
constexpr Tick kHighestTick = uint64_t{1} << 62;
constexpr size_t kBytesOfUsualLine = 128;

// Takes each number with the space that may follow it.
bool take_numbers(std::string_view& text, auto&... numbers) {
  const auto take = [&text](auto& number) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number, 16);
    text = {end, text.end()};
    const bool is_whole = error == std::errc() && (text.empty() || text.front() == ' ');
    text.remove_prefix(std::min<size_t>(text.size(), 1));
    return is_whole;
  };
  return (take(numbers) && ...);
}

}  // namespace

std::string Line::text() const {
  return fmt::format("{} {:x} {:x} {:x} {:x} {:x} {}\n", static_cast<char>(kind), key, tick, cache, tags[0], tags[1],
                     payload);
}

std::string Board::first_line(Identity identity) { return fmt::format("{}{:x} {:x}\n", kStart, kFormat, identity); }

Board Board::parse(std::string_view text) {
  Board board{Condition::damaged};
  if (!text.starts_with(kStart) || !text.ends_with('\n')) return board;
  std::string_view first = text.substr(kStart.size(), text.find('\n') - kStart.size());
  uint64_t format = 0;
  if (take_numbers(first, format) && format > kFormat) return {Condition::newer};
  if (!take_numbers(first, board.identity) || board.identity == 0 || board.identity > kHighestIdentity)
    return {Condition::damaged};
  board.lines.reserve(text.size() / kBytesOfUsualLine);
  for (text.remove_prefix(text.find('\n') + 1); !text.empty(); text.remove_prefix(board.lines.back().whole.size())) {
    Line line{.kind = static_cast<Kind>(text.front()), .whole = text.substr(0, text.find('\n') + 1)};
    if (line.whole.size() < 3) return board;
    line.payload = line.whole.substr(2, line.whole.size() - 3);
    if (!take_numbers(line.payload, line.key, line.tick, line.cache, line.tags[0], line.tags[1]) ||
        line.tick > kHighestTick)
      return board;
    board.lines.push_back(line);
  }
  board.condition = Condition::sound;
  return board;
}

std::string write_floor(const freshness::Floor& floor) {
  if (!floor) return "";
  return fmt::format("{:x} {:d} {:d} {:x} {:x} {:x} {:x} {:x}", floor.cas, floor.notes_keys, floor.may_renumber,
                     floor.tally.pid, floor.tally.rescues, floor.tally.bytes_read, floor.process.pid,
                     floor.process.started);
}

std::optional<freshness::Floor> read_floor(std::string_view payload) {
  if (payload.empty()) return freshness::Floor();
  freshness::Floor floor{.serial = 1};
  unsigned notes_keys = 0;
  unsigned may_renumber = 0;
  if (!take_numbers(payload, floor.cas, notes_keys, may_renumber, floor.tally.pid, floor.tally.rescues,
                    floor.tally.bytes_read, floor.process.pid, floor.process.started))
    return std::nullopt;
  floor.notes_keys = notes_keys != 0;
  floor.may_renumber = may_renumber != 0;
  return floor;
}

}  // namespace ketamux::notices
