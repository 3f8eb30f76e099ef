// A *board* is the item `ketamux:board` of one server. Proxies append lines to it, and now and then one rewrites it
// without the lines that later ones have replaced:
//
//   ketamux board FORMAT IDENTITY
//   KIND KEY TICK CACHE TAG TAG PAYLOAD
//
// Numbers are in hex. The lines of one CACHE are its *section*. Unrelated caches leave each other's sections alone.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/freshness/floor.h"

namespace ketamux::notices {

using Id = uint64_t;
using Identity = uint64_t;
// Above every tick that its proxy has seen, and at least the milliseconds since 1970. No rule needs the clocks to
// agree.
using Tick = uint64_t;
// Each stands for a layout with its addresses, or is 0. Pools with a tag in common share their keys, whatever their
// names.
using Tags = std::array<Id, 2>;

// memcached's default limit for an item.
constexpr size_t kLargestBoard = size_t{1} << 20;

enum class Kind : char {
  notice = 'N',  // by its owner; with no payload once it has ended
  blob = 'B',    // by the hash of its payload
  past = 'P',
  drain = 'D',  // by the server's identity; with no payload once it is lifted
  floor =
      'F',  // of this server, for the past entry with the same key and tick; with no payload if there were no leftovers
};

struct Line {
  [[nodiscard]] std::string text() const;

  Kind kind;
  Id key;
  Tick tick;
  Id cache;
  Tags tags;
  std::string_view payload;
  std::string_view whole;  // as it was read
};

// It borrows the text.
struct Board {
  enum class Condition : uint8_t { missing, sound, damaged, newer };

  static Board parse(std::string_view text);
  static std::string first_line(Identity identity);

  Condition condition = Condition::missing;
  Identity identity = 0;
  std::vector<Line> lines;
};

std::string write_floor(const freshness::Floor& floor);
// Its serial is 1, unless it is no floor. Nothing if the payload is damaged.
std::optional<freshness::Floor> read_floor(std::string_view payload);

}  // namespace ketamux::notices
