// Cuts a client's bytes into commands.
#pragma once

#include "proxy/protocol/usual_commands.h"

namespace ketamux::protocol {

struct ParseLimits {
  size_t value_bytes;
  size_t retrieval_line_bytes;
};

struct ParsedCommand {
  enum class Status : uint8_t {
    complete,
    partial_line,
    partial_body,
    line_too_long,
    last,  // the client has quit, or where its next command starts is unknown; the command may hold an answer
  };

  Status status = Status::complete;
  // The whole command's length, once its line is known. A complete command is longer than the input if it was refused
  // and its body is to be thrown away.
  size_t length = 0;
  Command command;
  bool skips_text_value = false;  // the caller must check that the last two bytes of `length` are CRLF
};

class CommandParser {
 public:
  // Parses the text command that `input` starts with. The first `searched` bytes are known to hold no line end.
  ParsedCommand parse(std::string_view input, const ParseLimits& limits, size_t searched = 0);
  // The same and quicker, or 0: see usual_commands.h.
  size_t parse_usual(std::string_view input, size_t most_value_bytes, Command& command) {
    return protocol::parse_usual(input, most_value_bytes, command, workspace_);
  }
  // A binary one, translated to text. Until its key is in, the packet counts as a partial line.
  ParsedCommand parse_packet(std::string_view input, const ParseLimits& limits);

 private:
  void refuse_oversized(Command& command);

  Workspace workspace_;
};

}  // namespace ketamux::protocol
