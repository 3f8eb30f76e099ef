// The commands that make up nearly all traffic, read in one pass where they are written as clients write them: single
// spaces, plain numbers, CRLF. Each gives exactly what the full parser would, or leaves the command to that.
#pragma once

#include "proxy/protocol/command_line.h"

namespace ketamux::protocol {

constexpr Command kGet{.verb = Verb::get, .reading = Reading::value, .line = "get"};

// The key, if `input` starts with a get of one key. Else it is empty.
inline std::string_view key_of_usual_get(std::string_view input) {
  if (!input.starts_with("get ")) return {};
  const char* const key = input.data() + 4;
  const char* const end = input.data() + input.size();
  const char* const after = base::end_of_word(key, end);
  const bool is_usual =
      static_cast<size_t>(after - key) <= kMaxKeyBytes && std::string_view(after, end).starts_with(kCrlf);
  return is_usual ? std::string_view(key, after) : std::string_view();
}

constexpr size_t length_of_get(std::string_view key) { return kGet.line.size() + 1 + key.size() + kCrlf.size(); }

// For set, ms and mg. Returns the length of the command, which is all there, or 0 and then leaves `command` alone.
size_t parse_usual(std::string_view input, size_t most_value_bytes, Command& command, Workspace& workspace);

}  // namespace ketamux::protocol
