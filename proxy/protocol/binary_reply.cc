#include "proxy/protocol/binary_reply.h"

#include <endian.h>

#include "proxy/protocol/answers.h"
#include "proxy/protocol/cas.h"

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

BinaryStatus status_of(Code code, Action action) {
  if (code == Code::end || code == Code::en || code == Code::nf) return BinaryStatus::not_found;
  if (code == Code::ex) return BinaryStatus::exists;
  if (code != Code::ns) return BinaryStatus::success;
  if (action == Action::add) return BinaryStatus::exists;
  return action == Action::replace ? BinaryStatus::not_found : BinaryStatus::not_stored;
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

std::string_view write_binary_reply(BinaryTag tag, std::string_view key, const Reply& reply, uint64_t cas_offset,
                                    Line& out) {
  const auto [action, is_quiet, returns_key] = operation_of(tag);
  const BinaryStatus status = status_of(reply.code, action);
  const bool is_lookup = action <= Action::touch;
  if (is_quiet && is_lookup == (status != BinaryStatus::success)) return {};
  if (status != BinaryStatus::success) {
    returns_key ? write_packet(tag, {.status = status, .key = key}, out) : write_status(tag, status, out);
    return {};
  }

  const uint64_t cas = shifted(reply.cas(), cas_offset);
  const std::string_view value = reply.body.substr(0, reply.body.size() - kCrlf.size());
  if (is_lookup) {
    write_packet(tag, {status, cas, bytes_of(htobe32(reply.client_flags())), returns_key ? key : "", value.size()},
                 out);
    return value;
  }
  const bool counts = action == Action::incr || action == Action::decr;
  write_packet(tag, {.cas = cas, .value_bytes = counts ? sizeof(uint64_t) : 0}, out);
  if (counts) out << bytes_of(htobe64(parse_u64(value).value_or(0)));
  return {};
}

void write_binary_error(BinaryTag tag, std::string_view line, Line& out) {
  const auto says = [&](std::string_view words) { return line.find(words) != std::string_view::npos; };
  if (line == answer::kTooLarge) {
    write_status(tag, BinaryStatus::too_large, out);
  } else if (line == answer::kFlushRefused) {
    write_status(tag, BinaryStatus::refused, out);
  } else if (line.starts_with("CLIENT_ERROR access denied")) {
    write_status(tag, BinaryStatus::refused, out,
                 line.substr(0, line.size() - kCrlf.size()).substr(line.find(' ') + 1));
  } else if (says("non-numeric")) {
    write_status(tag, BinaryStatus::non_numeric, out);
  } else {
    const std::string_view reason = line.substr(0, line.size() - kCrlf.size()).substr(line.find(' ') + 1);
    const BinaryStatus otherwise = line.starts_with("CLIENT") ? BinaryStatus::invalid : BinaryStatus::temporary_failure;
    write_status(tag, says("out of memory") ? BinaryStatus::out_of_memory : otherwise, out, reason);
  }
}

std::string stats_packets(BinaryTag tag, std::string_view report) {
  std::string packets;
  Line packet;
  while (report.starts_with("STAT ")) {
    std::string_view line = report.substr(0, report.find(kCrlf));
    report.remove_prefix(line.size() + kCrlf.size());
    next_token(line);
    const std::string_view name = next_token(line);
    const std::string_view value = line.substr(1);
    packets += (write_packet(tag, {.key = name, .value_bytes = value.size()}, packet.clear()) << value).view();
  }
  return packets.append(write_packet(tag, {}, packet.clear()).view());
}

}  // namespace ketamux::protocol
