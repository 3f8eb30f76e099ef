// Validates one command line and rebuilds it for a backend. Errors and their order are those of memcached 1.6.18.
#pragma once

#include "proxy/protocol/command.h"
#include "proxy/protocol/text.h"

namespace ketamux::protocol {

constexpr size_t kMaxOpaqueToken = 32;

// What a Command's views point into.
struct Workspace {
  Line line;
  Line echo;
  Line key;
};

// The length of the value and CRLF that follow the line. It is 0 for a command with no body, and also where memcached
// gives up on the line before it trusts the length, and goes on to read the body as commands.
using BodyBytes = size_t;

// Each expects `command.verb` to be set, and fills in the rest.
void parse_retrieval(std::string_view arguments, Command& command, Workspace& workspace);
BodyBytes parse_classic(const Tokens& tokens, Command& command, Workspace& workspace);
BodyBytes parse_meta(const Tokens& tokens, Command& command, Workspace& workspace);

inline void reject(Command& command, std::string_view error) {
  command = {.quiet = command.quiet == Quiet::noreply ? Quiet::noreply : Quiet::no, .answer = error};
}

inline std::optional<uint32_t> parse_value_size(std::string_view token) {
  const auto size = parse_i32(token);
  if (!size || *size < 0 || *size > INT32_MAX - 2) return std::nullopt;
  return *size;
}

}  // namespace ketamux::protocol
