// Turns a backend's text reply into the packet that a binary client is owed.
#pragma once

#include <string>

#include "proxy/protocol/binary.h"
#include "proxy/protocol/reply.h"

namespace ketamux::protocol {

// Writes nothing where the command is quiet. Returns the part of the reply's body that is to follow `out`.
std::string_view write_binary_reply(BinaryTag tag, std::string_view key, const Reply& reply, uint64_t cas_offset,
                                    Line& out);
// `line` is a CLIENT_ERROR or SERVER_ERROR, with its CRLF.
void write_binary_error(BinaryTag tag, std::string_view line, Line& out);
// One packet for each STAT line, and one to end them.
std::string stats_packets(BinaryTag tag, std::string_view report);

}  // namespace ketamux::protocol
