// Any bytes from a client: whatever is passed on to a backend must be one well-formed command for the same key.
#include <cstdlib>
#include <string>

#include "proxy/protocol/command_parser.h"

namespace {

using namespace ketamux::protocol;
using Status = ParsedCommand::Status;

constexpr ParseLimits kLimits{64, 4096};

void require(bool condition) {
  if (!condition) std::abort();
}

void check_forwarded(const Command& command) {
  std::string line(command.line);
  if (is_retrieval(command.verb)) {
    std::string_view keys = command.key;
    for (auto key = next_token(keys); !key.empty(); key = next_token(keys)) require(key.size() <= kMaxKeyBytes);
    require(!command.key.ends_with(' '));
    line += command.key.starts_with(' ') ? command.key : " ?";
  } else if (command.verb != Verb::flush_all) {
    require(!command.key.empty() && command.key.size() <= kMaxKeyBytes && line.size() < kMaxLineBytes / 2);
  }
  if (has_meta_flags(command.verb) && command.verb != Verb::md && command.verb != Verb::ma) line += " O1";
  require(line.find_first_of(std::string_view("\n\0", 2)) == std::string::npos);

  const std::string wire = line.append(kCrlf).append(command.body);
  CommandParser parser;
  const ParsedCommand again = parser.parse(wire, kLimits);
  require(again.status == Status::complete && again.length == wire.size());
  require(again.command.verb == command.verb && again.command.key == command.key);
  require(again.command.quiet == Quiet::no && again.command.line == command.line && again.command.body == command.body);
}

void check_usual(std::string_view input, const ParsedCommand& parsed) {
  CommandParser parser;
  Command usual;
  const std::string_view key = key_of_usual_get(input);
  const size_t length = key.empty() ? parser.parse_usual(input, kLimits.value_bytes, usual) : length_of_get(key);
  if (length == 0) return;
  const Command& full = parsed.command;
  require(parsed.status == Status::complete && parsed.length == length && full.answer.empty());
  if (!key.empty()) return require(full.verb == Verb::get && full.key.substr(1) == key);
  require(full.key == usual.key && full.line == usual.line && full.body == usual.body && full.echo == usual.echo);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string_view input(reinterpret_cast<const char*>(data), size);
  CommandParser parser;
  while (!input.empty()) {
    const ParsedCommand parsed = parser.parse(input, kLimits);
    check_usual(input, parsed);
    if (parsed.status != Status::complete) break;
    require(parsed.length != 0);
    if (parsed.command.answer.empty() && !parsed.command.line.empty()) check_forwarded(parsed.command);
    // No storage command ends with its line, whether it is refused or not.
    std::string_view line = input.substr(0, input.find_first_of("\r\n"));
    if (is_storage(verb_named(next_token(line)))) require(parsed.skips_text_value || !parsed.command.body.empty());
    if (parsed.length > input.size()) break;

    // A command that is one byte short must not be acted on, unless it is being refused.
    const ParsedCommand cut = CommandParser().parse(input.substr(0, parsed.length - 1), kLimits);
    require(cut.status != Status::complete || cut.length == parsed.length);
    input.remove_prefix(parsed.length);
  }
  return 0;
}
