// The packets that a binary client is owed: for a backend's text reply, and for the proxy's own answers.
#pragma once

#include <string>

#include "proxy/protocol/binary.h"
#include "proxy/protocol/reply.h"

namespace ketamux::protocol {

struct Packet {
  BinaryStatus status = BinaryStatus::success;
  uint64_t cas = 0;
  std::string_view extras;
  std::string_view key;
  size_t value_bytes = 0;
};

// Appends all but the value.
Line& write_packet(BinaryTag tag, const Packet& packet, Line& out);
// Without a text, it has memcached's.
Line& write_status(BinaryTag tag, BinaryStatus status, Line& out, std::string_view text = {});

// Writes nothing where the command is quiet. Returns the part of the reply's body that is to follow `out`.
std::string_view write_binary_reply(BinaryTag tag, std::string_view key, const Reply& reply, uint64_t cas_offset,
                                    Line& out);
// `line` is a CLIENT_ERROR or SERVER_ERROR, with its CRLF.
void write_binary_error(BinaryTag tag, std::string_view line, Line& out);
// One packet for each STAT line, and one to end them.
std::string stats_packets(BinaryTag tag, std::string_view report);

}  // namespace ketamux::protocol
