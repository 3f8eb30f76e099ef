// What a command's line says of it: its flags, and the CAS token that it compares with.
#pragma once

#include <optional>

#include "proxy/protocol/command.h"
#include "proxy/protocol/text.h"

namespace ketamux::protocol {

// The value of a meta command's flag, within its line.
inline std::optional<std::string_view> flag_in(const Command& command, char letter) {
  const std::array<char, 2> start{' ', letter};
  const size_t flag = command.line.find({start.data(), start.size()}, 3);  // past the space before the key
  if (flag == std::string_view::npos) return std::nullopt;
  return command.line.substr(flag + 2, command.line.find(' ', flag + 2) - flag - 2);
}

// Its digits within the command's line, or nothing.
inline std::string_view cas_token_in(const Command& command) {
  if (command.verb == Verb::cas) return command.line.substr(command.line.rfind(' ') + 1);
  return has_meta_flags(command.verb) ? flag_in(command, 'C').value_or("") : "";
}

// Whether the key is left as it is if this write fails: add, incr, decr, touch and their kin. They take and keep locks
// and counters, which must not be lost to one who merely asked for them.
inline bool fails_harmlessly(const Command& command) {
  if (command.effect != Effect::builds_on || command.time < 0) return false;
  if (command.verb == Verb::ms) return flag_in(command, 'M').value_or("").starts_with('E');
  return command.verb == Verb::add || !(is_storage(command.verb) || command.verb == Verb::md);
}

// Whether the command may be run again on a newer item, as if it had come after that. A cas is tied to the item of its
// token. A replace would store the same value twice, and so undo what others have made of it in between.
inline bool may_be_repeated(const Command& command) {
  const bool replaces = command.verb == Verb::replace || (command.verb == Verb::ms && flag_in(command, 'M') == "R");
  return !replaces && cas_token_in(command).empty();
}

inline Command with_cas_token(Command command, uint64_t token, Line& line) {
  const std::string_view old = cas_token_in(command);
  const auto at = static_cast<size_t>(old.data() - command.line.data());
  command.line = (line.clear() << command.line.substr(0, at) << token << command.line.substr(at + old.size())).view();
  return command;
}

// Of a meta command that has one.
inline Command without_cas_token(Command command, Line& line) {
  const std::string_view old = cas_token_in(command);
  const auto at = static_cast<size_t>(old.data() - command.line.data());
  command.line = (line.clear() << command.line.substr(0, at - 2) << command.line.substr(at + old.size())).view();
  return command;
}

// 0 stands for "no CAS" on both sides.
constexpr uint64_t shifted(uint64_t cas, uint64_t offset) { return cas == 0 ? 0 : cas + offset; }

}  // namespace ketamux::protocol
