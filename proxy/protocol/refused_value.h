// What becomes of the bytes after a text line that is refused. They may be a value, which is often a user's text
// and must never be run as commands. So the value is skipped if its size is certain, and else the connection is closed.
#pragma once

#include <string>

#include "proxy/protocol/binary.h"
#include "proxy/protocol/command_line.h"

namespace ketamux::protocol {

// By the letters that the word starts with, in either case.
inline Verb intended_verb(std::string_view word) {
  std::string name;
  for (const char letter : word.substr(0, 16)) {
    const auto lower = static_cast<char>(letter | 0x20);
    if (lower < 'a' || lower > 'z') break;
    name += lower;
  }
  return verb_named(name);
}

inline size_t count_before_noreply(const Tokens& tokens) {
  return tokens.size() - (tokens.back() == "noreply" ? 1 : 0);
}

// Of an ms. Tokens would not hold them all.
inline bool has_number_among_flags(std::string_view line) {
  for (int i = 0; i < 3; ++i) next_token(line);
  for (auto flag = next_token(line); !flag.empty(); flag = next_token(line)) {
    if (parse_u64(flag)) return true;
  }
  return false;
}

// Also true of a line that only resembles a storage command.
inline bool may_precede_value(std::string_view line) {
  const Tokens tokens(line);
  if (is_storage(intended_verb(tokens[0])) || line.starts_with(kRequestMagic)) return true;
  // Another server's storage command, such as mcrouter's lease-set, also ends in flags, a time and a size.
  const size_t count = count_before_noreply(tokens);
  return verb_named(tokens[0]) == Verb::invalid && count >= 5 && parse_i32(tokens[count - 1]) &&
         parse_i32(tokens[count - 2]) && parse_i32(tokens[count - 3]);
}

// Without its CRLF. A key with a space or a line break, or an empty one, moves another token into the size's place.
inline std::optional<size_t> certain_value_size(std::string_view line) {
  const Tokens tokens(line);
  const Verb verb = intended_verb(tokens[0]);
  if (!is_storage(verb) || tokens[0].size() != kVerbNames[static_cast<size_t>(verb)].size()) return std::nullopt;
  if (verb == Verb::ms ? has_number_among_flags(line) : count_before_noreply(tokens) != (verb == Verb::cas ? 6 : 5))
    return std::nullopt;
  const std::string_view size = tokens[verb == Verb::ms ? 2 : 4];
  return parse_digits(size) ? parse_value_size(size) : std::nullopt;
}

}  // namespace ketamux::protocol
