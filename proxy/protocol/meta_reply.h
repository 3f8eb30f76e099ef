// Turns a backend's meta reply into the one that the client asked for.
#pragma once

#include "proxy/protocol/reply.h"
#include "proxy/protocol/text.h"

namespace ketamux::protocol {

// Whether noreply or the q flag hides this reply, which is not an error.
inline bool is_hidden(Verb verb, Quiet quiet, Code code) {
  if (quiet != Quiet::meta) return quiet == Quiet::noreply;
  return verb == Verb::mg ? code == Code::en : code == Code::hd || code == Code::va;
}

// The line of a VA without its last flag, if that is the proxy's tag and the others are just those of `echo`. Then
// write_meta_line() would give the same. Else it is empty.
inline std::string_view line_without_tag(const Reply& reply, std::string_view echo) {
  const char* const end = reply.line.data() + reply.line.size();
  const auto end_of_token = [](const char* at) {
    while (*at > ' ') ++at;  // the line is followed by a CR
    return at;
  };
  const char* at = end_of_token(reply.line.data() + 3);
  for (; !echo.empty(); echo.remove_prefix(2)) {
    if (!echo.starts_with({at, 2}) || at[1] == 'k' || at[1] == 'O') return {};
    at = end_of_token(at + 2);
  }
  return end - at > 2 && at[0] == ' ' && at[1] == 'O' && end_of_token(at + 2) == end
             ? std::string_view(reply.line.data(), at)
             : "";
}

// Writes the reply's line and CRLF with the flags of `echo` (see Command), and without those that the proxy asked for.
void write_meta_line(const Reply& reply, std::string_view echo, uint64_t cas_offset, Line& out);

}  // namespace ketamux::protocol
