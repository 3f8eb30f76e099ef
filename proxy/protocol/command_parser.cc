#include "proxy/protocol/command_parser.h"

#include "proxy/protocol/answers.h"
#include "proxy/protocol/own_commands.h"
#include "proxy/protocol/refused_value.h"

namespace ketamux::protocol {
namespace {

using Status = ParsedCommand::Status;

size_t line_limit(std::string_view start, const ParseLimits& limits) {
  start = start.substr(0, 128);
  return is_retrieval(verb_named(next_token(start))) ? limits.retrieval_line_bytes : kMaxLineBytes;
}

// memcached looks for "HTTP/" only when the first word resembles none of its commands.
bool is_http(const Tokens& tokens) {
  const std::string_view word = tokens[0];
  return word.size() >= 2 && std::string_view("gsacidt").find(word[0]) == std::string_view::npos &&
         (word[0] != 'm' || word.size() != 2) && tokens.back().starts_with("HTTP/");
}

// It counts as `stats`, with its word as the line and the slab classes as the key.
bool parse_dump(const Tokens& tokens, Command& command) {
  if (tokens.size() != 3 || tokens[0] != "lru_crawler" || (tokens[1] != kMetadump && tokens[1] != kMgdump))
    return false;
  command = {.verb = Verb::stats, .key = tokens[2], .line = tokens[1]};
  return true;
}

// The error is sent even with noreply: no later reply can be mistaken for it, and it says why the connection ends.
void end_with_error(ParsedCommand& parsed, std::string_view error) { parsed = {Status::last, 0, {.answer = error}}; }

[[gnu::noinline]] void pass_refused_value(std::string_view line, ParsedCommand& parsed) {
  if (!may_precede_value(line)) return;
  const std::optional<size_t> size = certain_value_size(line);
  if (!size) return end_with_error(parsed, parsed.command.answer);
  parsed.length += *size + kCrlf.size();
  parsed.skips_text_value = true;
}

Status status_of_unfinished_line(std::string_view input, const ParseLimits& limits) {
  const bool is_too_long = input.size() > kMaxLineBytes && input.size() > line_limit(input, limits);
  return is_too_long ? Status::line_too_long : Status::partial_line;
}

}  // namespace

[[gnu::flatten]] ParsedCommand CommandParser::parse(std::string_view input, const ParseLimits& limits,
                                                    size_t searched) {
  ParsedCommand parsed;
  const size_t end = input.find('\n', searched);
  if (end == std::string_view::npos) {
    parsed.status = status_of_unfinished_line(input, limits);
    return parsed;
  }
  if (end > limits.retrieval_line_bytes) {
    parsed.status = Status::line_too_long;
    return parsed;
  }
  const std::string_view line = input.substr(0, end > 1 && input[end - 1] == '\r' ? end - 1 : end);

  Command& command = parsed.command;
  std::string_view arguments = line;
  command.verb = verb_named(next_token(arguments));
  BodyBytes body = 0;
  if (is_retrieval(command.verb)) {
    parse_retrieval(arguments, command, workspace_);
  } else if (command.verb == Verb::invalid) {
    const Tokens tokens(line);
    if (is_http(tokens)) return {Status::last};
    if (!parse_dump(tokens, command)) reject(command, answer::kError);
  } else if (command.verb >= Verb::mg && command.verb <= Verb::mn) {
    body = parse_meta(Tokens(line), command, workspace_);
  } else {
    body = parse_classic(Tokens(line), command, workspace_);
  }
  // Some servers end the line at a NUL, and would act on another key.
  if (command.verb != Verb::invalid && line.find('\0') != std::string_view::npos) reject(command, answer::kBadFormat);

  parsed.length = end + 1;
  if (command.verb == Verb::invalid) pass_refused_value(line, parsed);
  if (body == 0 || command.verb == Verb::invalid) return parsed;
  parsed.length += body;
  if (body - kCrlf.size() > limits.value_bytes) {
    refuse_oversized(command);
    parsed.skips_text_value = true;
  } else if (input.size() < parsed.length) {
    parsed.status = Status::partial_body;
  } else {
    command.body = input.substr(end + 1, body);
    if (!command.body.ends_with(kCrlf)) end_with_error(parsed, answer::kBadChunk);
  }
  return parsed;
}

// Like memcached, set and ms remove the old value, so that a failed update does not leave it to be read.
void CommandParser::refuse_oversized(Command& command) {
  const bool removes = command.verb == Verb::set || command.verb == Verb::ms;
  const std::string_view key = command.key;
  reject(command, answer::kTooLarge);
  if (removes) {
    const Quiet quiet = command.quiet;
    command = delete_command(key, workspace_.line);
    command.quiet = quiet;
  }
  command.oversized = true;
}

}  // namespace ketamux::protocol
