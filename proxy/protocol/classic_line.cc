// The classic text commands.
#include "proxy/protocol/answers.h"
#include "proxy/protocol/command_line.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::protocol {
namespace {

// Checks for `arguments` tokens after the verb and perhaps one more, which counts only if it is noreply.
bool check_shape(const Tokens& tokens, size_t arguments, Command& command) {
  if (tokens.size() != arguments + 1 && tokens.size() != arguments + 2) {
    reject(command, answer::kError);
    return false;
  }
  if (tokens.back() == "noreply") command.quiet = Quiet::noreply;
  return true;
}

bool take_key(const Tokens& tokens, Command& command, Line& line) {
  if (tokens[1].size() > kMaxKeyBytes) {
    reject(command, answer::kBadFormat);
    return false;
  }
  command.key = tokens[1];
  line << tokens[0] << ' ' << command.key;
  return true;
}

BodyBytes parse_storage(const Tokens& tokens, Command& command, Line& line) {
  const bool has_cas = command.verb == Verb::cas;
  if (!check_shape(tokens, has_cas ? 5 : 4, command) || !take_key(tokens, command, line)) return 0;
  const auto flags = parse_u32(tokens[2]);
  const auto exptime = parse_i32(tokens[3]);
  const auto size = parse_value_size(tokens[4]);
  const auto cas = has_cas ? parse_u64(tokens[5]) : 0;
  // memcached ignores one more token. But if that is a number, a space in the key has moved the size along.
  const bool is_shifted = parse_u64(tokens[has_cas ? 6 : 5]).has_value();
  if (!flags || !exptime || !size || !cas || is_shifted) {
    reject(command, answer::kBadFormat);
    return 0;
  }
  line << ' ' << *flags << ' ' << *exptime << ' ' << *size;
  if (has_cas) line << ' ' << *cas;
  command.effect = command.verb == Verb::set ? Effect::overwrites : Effect::builds_on;
  return *size + kCrlf.size();
}

template <typename Parser>
void parse_key_and_number(const Tokens& tokens, Command& command, Line& line, Parser parser, std::string_view error) {
  if (!check_shape(tokens, 2, command) || !take_key(tokens, command, line)) return;
  const auto number = parser(tokens[2]);
  if (!number) return reject(command, error);
  line << ' ' << *number;
  command.effect = Effect::builds_on;
}

void parse_delete(const Tokens& tokens, Command& command, Line& line) {
  if (tokens.size() < 2 || tokens.size() > 4) return reject(command, answer::kError);
  const bool noreply = tokens.size() > 2 && tokens.back() == "noreply";
  if (noreply) command.quiet = Quiet::noreply;
  if (tokens.size() - 2 != (noreply ? 1U : 0U) + (tokens[2] == "0" ? 1U : 0U)) {
    return reject(command, "CLIENT_ERROR bad command line format.  Usage: delete <key> [noreply]\r\n");
  }
  if (!take_key(tokens, command, line)) return;
  command = delete_command(command.key, line);
  if (noreply) command.quiet = Quiet::noreply;
}

void parse_flush_all(const Tokens& tokens, Command& command, Line& line) {
  if (tokens.size() > 3) return reject(command, answer::kError);
  const bool noreply = tokens.back() == "noreply";
  if (noreply) command.quiet = Quiet::noreply;
  const auto delay = tokens.size() > (noreply ? 2U : 1U) ? parse_i32(tokens[1]) : 0;
  if (!delay) return reject(command, answer::kBadExptime);
  command = flush_command(*delay, line);
  if (noreply) command.quiet = Quiet::noreply;
}

void parse_verbosity(const Tokens& tokens, Command& command) {
  if (!check_shape(tokens, 1, command)) return;
  if (!parse_u32(tokens[1])) return reject(command, answer::kBadFormat);
  command.answer = answer::kOk;
}

// The proxy holds no items, so the reports on items and slabs are those of an empty memcached.
void parse_stats(const Tokens& tokens, Command& command) {
  const std::string_view topic = tokens[1];
  if (topic.empty() || topic == "settings" || topic == "reset") {
    command.key = topic;
  } else if (topic == "items" || topic == "conns") {
    command.answer = answer::kEnd;
  } else if (topic == "slabs") {
    command.answer = "STAT active_slabs 0\r\nSTAT total_malloced 0\r\nEND\r\n";
  } else if (topic == "sizes") {
    command.answer = "STAT sizes_status disabled\r\nEND\r\n";
  } else if (topic == "detail") {
    if (tokens[2] != "on" && tokens[2] != "off" && tokens[2] != "dump") {
      return reject(command, "CLIENT_ERROR usage: stats detail on|off|dump\r\n");
    }
    command.answer = tokens[2] == "dump" ? answer::kEnd : answer::kOk;
  } else if (topic == "cachedump") {
    constexpr uint32_t kSlabClasses = 64;
    if (tokens.size() < 4) return reject(command, "CLIENT_ERROR bad command line\r\n");
    const auto slab = parse_u32(tokens[2]);
    if (!slab || !parse_u32(tokens[3])) return reject(command, answer::kBadFormat);
    if (*slab >= kSlabClasses) return reject(command, "CLIENT_ERROR Illegal slab id\r\n");
    command.answer = answer::kEnd;
  } else {
    reject(command, answer::kError);
  }
}

// Strides from space to space, as far as a key can reach.
bool has_long_key(std::string_view keys) {
  while (keys.size() > kMaxKeyBytes) {
    const size_t space = keys.rfind(' ', kMaxKeyBytes);
    if (space == std::string_view::npos) return true;
    keys.remove_prefix(space + 1);
  }
  return false;
}

}  // namespace

void parse_retrieval(std::string_view arguments, Command& command, Workspace& workspace) {
  while (arguments.ends_with(' ')) arguments.remove_suffix(1);
  if (arguments.empty()) return reject(command, answer::kError);
  if (command.verb == Verb::get || command.verb == Verb::gets) {
    command.line = command.verb == Verb::get ? "get" : "gets";
    command.reading = command.verb == Verb::get ? Reading::value : Reading::token;
  } else {
    const auto exptime = parse_i32(next_token(arguments));
    if (!exptime) return reject(command, answer::kBadExptime);
    if (arguments.empty()) {
      command.answer = answer::kEnd;
      return;
    }
    command.time = *exptime;
    command.effect = Effect::builds_on;
    command.line = (workspace.line.clear() << (command.verb == Verb::gat ? "gat " : "gats ") << *exptime).view();
  }
  if (has_long_key(arguments)) return reject(command, answer::kBadFormat);
  command.key = arguments;
}

BodyBytes parse_classic(const Tokens& tokens, Command& command, Workspace& workspace) {
  Line& line = workspace.line.clear();
  BodyBytes body = 0;
  switch (command.verb) {
    case Verb::incr:
    case Verb::decr:
      parse_key_and_number(tokens, command, line, parse_u64, "CLIENT_ERROR invalid numeric delta argument\r\n");
      break;
    case Verb::touch:
      parse_key_and_number(tokens, command, line, parse_i32, answer::kBadExptime);
      command.time = parse_i32(tokens[2]).value_or(0);
      break;
    case Verb::del: parse_delete(tokens, command, line); break;
    case Verb::flush_all: parse_flush_all(tokens, command, line); break;
    case Verb::verbosity: parse_verbosity(tokens, command); break;
    case Verb::stats: parse_stats(tokens, command); break;
    case Verb::version: command.answer = answer::kVersion; break;
    case Verb::quit: break;
    default: body = parse_storage(tokens, command, line);
  }
  if (command.verb != Verb::invalid) command.line = line.view();
  return body;
}

}  // namespace ketamux::protocol
