// Cuts a binary client's bytes into commands, each translated to a text one. Checks are those of memcached 1.6.18.
#include <endian.h>

#include "proxy/protocol/answers.h"
#include "proxy/protocol/binary_reply.h"
#include "proxy/protocol/command_parser.h"
#include "proxy/protocol/keys.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::protocol {
namespace {

using base::word_at;
using Status = ParsedCommand::Status;

// In an increment: do not create the item.
constexpr uint32_t kNoExpiry = UINT32_MAX;

struct Fields {
  BinaryTag tag;
  Action action;
  std::string_view extras;
  std::string_view key;
  size_t value_bytes;
  uint64_t cas;
};

bool has_shape(Action action, size_t extras, bool has_key, bool has_value) {
  switch (action) {
    case Action::get:
    case Action::del: return extras == 0 && has_key && !has_value;
    case Action::gat:
    case Action::touch: return extras == 4 && has_key;
    case Action::set:
    case Action::add:
    case Action::replace: return extras == 8 && has_key;
    case Action::append:
    case Action::prepend:
    case Action::authenticate: return extras == 0 && has_key;
    case Action::incr:
    case Action::decr: return extras == 20 && has_key && !has_value;
    case Action::flush: return (extras == 0 || extras == 4) && !has_key && !has_value;
    case Action::stat: return extras == 0;
    case Action::unknown: return true;
    default: return extras == 0 && !has_key && !has_value;
  }
}

Command refusal(BinaryTag tag, BinaryStatus why, Workspace& workspace, std::string_view text = {}) {
  return {.binary = tag, .answer = write_status(tag, why, workspace.echo.clear(), text).view()};
}

// A read becomes a gets where the key allows it, because those leave for a backend several to a line.
Command translate_lookup(const Fields& fields, int32_t expiry, Line& line) {
  const bool touches = fields.action != Action::get;
  Command command{.effect = touches ? Effect::builds_on : Effect::reads, .time = expiry, .key = fields.key};
  if (!touches) command.reading = Reading::token;
  if (fields.action != Action::touch && is_text_key(fields.key)) {
    command.verb = touches ? Verb::gats : Verb::gets;
    command.line = touches ? (line.clear() << "gats " << expiry).view() : "gets";
    return command;
  }
  start_meta("mg", fields.key, line) << (fields.action == Action::touch ? " f c" : " f c v");
  if (touches) line << " T" << expiry;
  command.verb = Verb::mg;
  command.line = line.view();
  command.echo = " f c";
  return command;
}

Command translate_write(const Fields& fields, uint32_t expiry, Line& line) {
  const Action action = fields.action;
  Verb verb = Verb::ms;
  if (action == Action::del) {
    verb = Verb::md;
    start_meta("md", fields.key, line);
  } else if (action == Action::incr || action == Action::decr) {
    verb = Verb::ma;
    start_meta("ma", fields.key, line) << " v c D" << be64toh(word_at<uint64_t>(fields.extras.data()));
    if (action == Action::decr) line << " MD";
    if (expiry != kNoExpiry) line << " N" << expiry << " J" << be64toh(word_at<uint64_t>(fields.extras.data() + 8));
  } else if (action == Action::append || action == Action::prepend) {
    start_store(fields.key, fields.value_bytes, line) << (action == Action::append ? " c MA" : " c MP");
  } else {
    start_store(fields.key, fields.value_bytes, line)
        << " c F" << be32toh(word_at<uint32_t>(fields.extras.data())) << " T" << expiry;
    // With a CAS, all three compare and set.
    if (fields.cas == 0 && action != Action::set) line << (action == Action::add ? " ME" : " MR");
  }
  if (fields.cas != 0) line << " C" << fields.cas;
  const bool overwrites = fields.cas == 0 && (action == Action::set || action == Action::del);
  return {.verb = verb,
          .effect = overwrites ? Effect::overwrites : Effect::builds_on,
          .key = fields.key,
          .line = line.view()};
}

Command translate_stat(const Fields& fields, Workspace& workspace) {
  Command command{.verb = Verb::stats};
  parse_classic(Tokens((workspace.key.clear() << "stats " << fields.key).view()), command, workspace);
  if (command.verb == Verb::invalid) return refusal(fields.tag, BinaryStatus::not_found, workspace);
  if (!command.answer.empty())
    command.answer = (workspace.echo.clear() << stats_packets(fields.tag, command.answer)).view();
  return command;
}

Command translate(const Fields& fields, Workspace& workspace) {
  const auto reply = [&](Verb verb, std::string_view value) {
    return Command{.verb = verb,
                   .answer = write_status(fields.tag, BinaryStatus::success, workspace.echo.clear(), value).view()};
  };
  switch (fields.action) {
    case Action::noop: return reply(Verb::mn, "");
    case Action::version: return reply(Verb::version, kWireVersion);
    case Action::quit: return operation_of(fields.tag).is_quiet ? Command{.verb = Verb::quit} : reply(Verb::quit, "");
    case Action::stat: return translate_stat(fields, workspace);
    default: break;
  }

  // Wherever there are extras, they end in the expiry.
  const uint32_t expiry = fields.extras.empty() ? 0 : be32toh(word_at<uint32_t>(fields.extras.end() - 4));
  const bool counts = fields.action == Action::incr || fields.action == Action::decr;
  if (expiry > INT32_MAX && !(counts && expiry == kNoExpiry)) {
    return refusal(fields.tag, BinaryStatus::invalid, workspace, "Expiry is after January 2038");
  }
  if (fields.key.size() > kMaxEncodedKeyBytes && !is_text_key(fields.key)) {
    return refusal(fields.tag, BinaryStatus::invalid, workspace,
                   "A key with a space, line break or NUL holds at most 186 bytes");
  }
  if (fields.action == Action::flush) return flush_command(expiry, workspace.line);
  if (fields.action <= Action::touch) return translate_lookup(fields, static_cast<int32_t>(expiry), workspace.line);
  return translate_write(fields, expiry, workspace.line);
}

}  // namespace

ParsedCommand CommandParser::parse_packet(std::string_view input, const ParseLimits& limits) {
  if (input.front() != kRequestMagic) return {Status::last};
  if (input.size() < kHeaderBytes) return {Status::partial_line};
  const auto header = word_at<Header>(input.data());
  const BinaryTag tag{true, header.opcode, header.opaque};
  const Action action = operation_of(tag).action;
  const size_t key_bytes = be16toh(header.key_bytes);
  const size_t body_bytes = be32toh(header.body_bytes);
  const size_t value_at = kHeaderBytes + header.extras_bytes + key_bytes;
  const size_t length = kHeaderBytes + body_bytes;
  const auto refuse = [&](Status status, BinaryStatus why) {
    return ParsedCommand{status, length, refusal(tag, why, workspace_)};
  };

  if (value_at > length) return refuse(Status::last, BinaryStatus::unknown_command);
  if (key_bytes > kMaxKeyBytes || !has_shape(action, header.extras_bytes, key_bytes != 0, length != value_at)) {
    return refuse(Status::last, BinaryStatus::invalid);
  }
  if (action == Action::unknown || action >= Action::list_mechanisms)
    return refuse(Status::complete, BinaryStatus::unknown_command);
  if (input.size() < value_at) return {Status::partial_line};

  const Fields fields{tag,
                      action,
                      input.substr(kHeaderBytes, header.extras_bytes),
                      input.substr(value_at - key_bytes, key_bytes),
                      length - value_at,
                      be64toh(header.cas)};
  ParsedCommand parsed{action == Action::quit ? Status::last : Status::complete, length, translate(fields, workspace_)};
  Command& command = parsed.command;
  if (command.verb == Verb::ms && fields.value_bytes > limits.value_bytes) {
    // Like memcached, a set removes the old value, so that a failed update does not leave it to be read.
    const bool removes = action == Action::set;
    command = removes ? delete_command(fields.key, workspace_.line) : refusal(tag, BinaryStatus::too_large, workspace_);
    command.oversized = true;
  } else if (command.verb == Verb::ms && input.size() < length) {
    parsed.status = Status::partial_body;
  } else if (command.verb == Verb::ms) {
    command.body = input.substr(value_at, fields.value_bytes);
  }
  command.binary = tag;
  return parsed;
}

}  // namespace ketamux::protocol
