// The CAS token that a command compares with.
#pragma once

#include <optional>

#include "proxy/protocol/command.h"
#include "proxy/protocol/text.h"

namespace ketamux::protocol {

// Its digits within the command's line, or nothing.
inline std::string_view cas_token_in(const Command& command) {
  if (command.verb == Verb::cas) return command.line.substr(command.line.rfind(' ') + 1);
  if (!has_meta_flags(command.verb)) return {};
  const size_t flag = command.line.find(" C", 3);  // past the space before the key
  if (flag == std::string_view::npos) return {};
  return command.line.substr(flag + 2, command.line.find(' ', flag + 2) - flag - 2);
}

inline Command with_cas_token(Command command, uint64_t token, Line& line) {
  const std::string_view old = cas_token_in(command);
  const auto at = static_cast<size_t>(old.data() - command.line.data());
  command.line = (line.clear() << command.line.substr(0, at) << token << command.line.substr(at + old.size())).view();
  return command;
}

// 0 stands for "no CAS" on both sides.
constexpr uint64_t shifted(uint64_t cas, uint64_t offset) { return cas == 0 ? 0 : cas + offset; }

}  // namespace ketamux::protocol
