// Any bytes from a binary client: what is passed on must be one well-formed text command for the same key, and what is
// answered must be a whole packet that repeats the request's opcode and opaque.

#include <endian.h>

#include <cstdlib>
#include <cstring>
#include <string>

#include "proxy/protocol/binary.h"
#include "proxy/protocol/command_parser.h"

namespace {

using namespace ketamux::protocol;
using Status = ParsedCommand::Status;

constexpr ParseLimits kLimits{64, 4096};

void require(bool condition) {
  if (!condition) std::abort();
}

Header header_of(std::string_view packet) {
  Header header;
  require(packet.size() >= sizeof header);
  std::memcpy(&header, packet.data(), sizeof header);
  return header;
}

void check_forwarded(const Command& command) {
  std::string wire(command.line);
  if (is_retrieval(command.verb)) wire.append(" ").append(command.key);
  wire += kCrlf;
  if (command.verb == Verb::ms) wire.append(command.body).append(kCrlf);

  CommandParser parser;
  const ParsedCommand again = parser.parse(wire, kLimits);
  require(again.status == Status::complete && again.length == wire.size() && again.command.answer.empty());
  require(again.command.verb == command.verb && again.command.effect == command.effect);
  require(again.command.key.substr(is_retrieval(command.verb) ? 1 : 0) == command.key);
  require(again.command.quiet == Quiet::no);
}

void check_answer(std::string_view answer, const Header& request) {
  while (!answer.empty()) {
    const Header header = header_of(answer);
    const size_t length = sizeof header + be32toh(header.body_bytes);
    require(header.opcode == request.opcode && header.opaque == request.opaque && length <= answer.size());
    answer.remove_prefix(length);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string_view input(reinterpret_cast<const char*>(data), size);
  CommandParser parser;
  while (!input.empty()) {
    const ParsedCommand parsed = parser.parse_packet(input, kLimits);
    if (!parsed.command.answer.empty()) check_answer(parsed.command.answer, header_of(input));
    if (parsed.status != Status::complete) break;
    require(parsed.length == kHeaderBytes + be32toh(header_of(input).body_bytes));
    if (parsed.command.answer.empty() && !parsed.command.line.empty()) check_forwarded(parsed.command);
    if (parsed.length > input.size()) break;
    input.remove_prefix(parsed.length);
  }
  return 0;
}
