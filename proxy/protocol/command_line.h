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

// The length of the value and CRLF that follow the line. It is 0 for a command with no body, and for one that is
// refused.
using BodyBytes = size_t;

// Each expects `command.verb` to be set, and fills in the rest.
void parse_retrieval(std::string_view arguments, Command& command, Workspace& workspace);
BodyBytes parse_classic(const Tokens& tokens, Command& command, Workspace& workspace);
BodyBytes parse_meta(const Tokens& tokens, Command& command, Workspace& workspace);

inline void reject(Command& command, std::string_view error) {
  command = {.quiet = command.quiet == Quiet::noreply ? Quiet::noreply : Quiet::no, .answer = error};
}

// memcached lets a size wrap at 32 bits, and then runs the rest of the value as commands.
inline std::optional<uint32_t> parse_value_size(std::string_view token) {
  const auto size = parse_u64(token);
  if (!size || *size > INT32_MAX - 2 || token.find('-') != std::string_view::npos) return std::nullopt;
  return static_cast<uint32_t>(*size);
}

}  // namespace ketamux::protocol
