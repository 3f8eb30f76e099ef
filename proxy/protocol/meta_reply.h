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

// Writes the reply's line and CRLF with the flags of `echo` (see Command), and without those that the proxy asked for.
void write_meta_line(const Reply& reply, std::string_view echo, uint64_t cas_offset, Line& out);

}  // namespace ketamux::protocol
