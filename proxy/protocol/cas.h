// What a command's line says of it: its flags, its lifetime, and the CAS token that it compares with.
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
// and counters, which must not be lost to one who merely asked for them. An ms that appends nothing changes nothing.
inline bool fails_harmlessly(const Command& command) {
  if (command.effect != Effect::builds_on || command.time < 0) return false;
  if (command.verb == Verb::ms) {
    const std::string_view mode = flag_in(command, 'M').value_or("");
    return mode.starts_with('E') || (mode == "A" && command.line.substr(command.line.find(' ', 3)).starts_with(" 0 "));
  }
  return command.verb == Verb::add || !(is_storage(command.verb) || command.verb == Verb::md);
}

// A set, or an ms that does no more.
constexpr bool is_set(const Command& command) {
  return command.effect == Effect::overwrites && is_storage(command.verb);
}

// Whether it or its reply may carry a CAS token.
constexpr bool deals_in_tokens(Verb verb) {
  return verb == Verb::gets || verb == Verb::gats || verb == Verb::cas || has_meta_flags(verb);
}

// Of a set or ms: the digits within its line, or nothing.
inline std::string_view client_flags_in(const Command& store) {
  return store.verb == Verb::ms ? flag_in(store, 'F').value_or("") : Tokens(store.line)[2];
}
inline std::string_view exptime_in(const Command& store) {
  return store.verb == Verb::ms ? flag_in(store, 'T').value_or("") : Tokens(store.line)[3];
}

// `old` lies within the command's line.
Command with_number(Command command, std::string_view old, std::integral auto number, Line& line) {
  const auto at = static_cast<size_t>(old.data() - command.line.data());
  command.line = (line.clear() << command.line.substr(0, at) << number << command.line.substr(at + old.size())).view();
  return command;
}

// Of a set or ms. The server answers as ever, and is left with no item.
inline Command as_expired(Command store, Line& line) {
  if (!exptime_in(store).empty()) return with_number(store, exptime_in(store), -1, line);
  store.line = (line.clear() << store.line << " T-1").view();
  return store;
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
