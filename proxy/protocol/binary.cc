#include "proxy/protocol/binary.h"

#include <endian.h>

namespace ketamux::protocol {
namespace {

std::string_view usual_text(BinaryStatus status) {
  switch (status) {
    case BinaryStatus::not_found: return "Not found";
    case BinaryStatus::exists: return "Data exists for key.";
    case BinaryStatus::too_large: return "Too large.";
    case BinaryStatus::invalid: return "Invalid arguments";
    case BinaryStatus::not_stored: return "Not stored.";
    case BinaryStatus::non_numeric: return "Non-numeric server-side value for incr or decr";
    case BinaryStatus::refused: return "Auth failure.";
    case BinaryStatus::unknown_command: return "Unknown command";
    case BinaryStatus::out_of_memory: return "Out of memory";
    default: return "";
  }
}

}  // namespace

Line& write_packet(BinaryTag tag, const Packet& packet, Line& out) {
  const size_t body = packet.extras.size() + packet.key.size() + packet.value_bytes;
  const Header header{'\x81',
                      tag.opcode,
                      htobe16(static_cast<uint16_t>(packet.key.size())),
                      static_cast<uint8_t>(packet.extras.size()),
                      0,
                      htobe16(static_cast<uint16_t>(packet.status)),
                      htobe32(static_cast<uint32_t>(body)),
                      tag.opaque,
                      htobe64(packet.cas)};
  return out << bytes_of(header) << packet.extras << packet.key;
}

Line& write_status(BinaryTag tag, BinaryStatus status, Line& out, std::string_view text) {
  if (text.empty()) text = usual_text(status);
  return write_packet(tag, {.status = status, .value_bytes = text.size()}, out) << text;
}

}  // namespace ketamux::protocol
