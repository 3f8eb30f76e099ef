// The meta commands.

#include "proxy/protocol/answers.h"
#include "proxy/protocol/command_line.h"
#include "proxy/protocol/keys.h"

namespace ketamux::protocol {
namespace {

constexpr size_t kMaxTokens = 19;
constexpr std::string_view kInvalidFlag = "CLIENT_ERROR invalid flag\r\n";
constexpr std::string_view kBadToken = "CLIENT_ERROR bad token in command line format\r\n";

bool is_among(char letter, const Letters& letters) { return letters.has(letter); }

// Flags that memcached accepts on a command and then ignores. Leaving them out makes room for the proxy's own.
Letters idle_flags(Verb verb) {
  if (verb == Verb::mg) return "PLFMJDI";
  return verb == Verb::ms ? Letters("PLRlhuJD") : Letters("PLRlhu");
}

// Reads the flags in order. As in memcached, the last bad token names the error, but an unknown or repeated flag ends
// the reading.
class Flags {
 public:
  Flags(const Tokens& tokens, size_t first, Verb verb, Line& decoded_key) : verb_(verb) {
    for (size_t i = first; i < tokens.size() && check(tokens[i], tokens[1], decoded_key); ++i) {
    }
  }

  [[nodiscard]] bool has(char letter) const { return seen_.has(letter); }
  [[nodiscard]] std::string_view error() const { return error_; }
  [[nodiscard]] char mode() const { return mode_; }
  [[nodiscard]] bool long_opaque() const { return long_opaque_; }

 private:
  bool check(std::string_view token, std::string_view key, Line& decoded_key) {
    const auto letter = static_cast<uint8_t>(token[0]);
    if (letter >= 127 || seen_.has(token[0])) return require(false, "CLIENT_ERROR duplicate flag\r\n");
    seen_.add(token[0]);
    const std::string_view value = token.substr(1);
    switch (letter) {
      case 'b': require(decode_key(key, decoded_key), "CLIENT_ERROR error decoding key\r\n"); break;
      case 'N':
      case 'T':
      case 'R': require(parse_i32(value).has_value(), kBadToken); break;
      case 'C':
      case 'E': require(parse_u64(value).has_value(), kBadToken); break;
      case 'J': require(parse_u64(value).has_value(), "CLIENT_ERROR invalid numeric initial value\r\n"); break;
      case 'D': require(parse_u64(value).has_value(), "CLIENT_ERROR invalid numeric delta value\r\n"); break;
      case 'F': require(parse_u32(value).has_value(), error_.empty() ? answer::kBadFormat : error_); break;
      case 'M':
        if (require(value.size() == 1, "CLIENT_ERROR incorrect length for M token\r\n")) mode_ = value[0];
        break;
      case 'O': long_opaque_ = token.size() > kMaxOpaqueToken; break;
      case 'x': return require(verb_ == Verb::md, kInvalidFlag);
      default: return require(is_among(token[0], "lPLkstcfvhuqI"), kInvalidFlag);
    }
    return true;
  }

  bool require(bool condition, std::string_view error) {
    if (!condition) error_ = error;
    return condition;
  }

  Verb verb_;
  Letters seen_;
  std::string_view error_;
  char mode_ = 0;
  bool long_opaque_ = false;
};

std::string_view first_error(const Flags& flags, Verb verb) {
  if (!flags.error().empty()) {
    return verb == Verb::md || verb == Verb::ma ? "CLIENT_ERROR invalid or duplicate flag\r\n" : flags.error();
  }
  if (flags.has('M') && verb == Verb::ms && !is_among(flags.mode(), "EAPRS")) {
    return "CLIENT_ERROR invalid mode for ms M token\r\n";
  }
  if (flags.has('M') && verb == Verb::ma && !is_among(flags.mode(), "I+D-")) {
    return "CLIENT_ERROR invalid mode for ma M token\r\n";
  }
  return flags.long_opaque() ? "CLIENT_ERROR opaque token too long\r\n" : "";
}

Effect effect_of(const Flags& flags, Verb verb) {
  bool plain = false;
  if (verb == Verb::mg) return flags.has('T') || flags.has('N') ? Effect::builds_on : Effect::reads;
  if (verb == Verb::ms) plain = !flags.has('C') && (!flags.has('M') || flags.mode() == 'S');
  if (verb == Verb::md) plain = !flags.has('C') && !flags.has('I') && !flags.has('x');
  return plain ? Effect::overwrites : Effect::builds_on;
}

Reading reading_of(const Flags& flags, Verb verb) {
  const auto has = [&](char letter) { return flags.has(letter); };
  if (verb != Verb::mg || !has('v') || std::ranges::any_of(std::string_view("TNRCEhl"), has))
    return Reading::particular;
  return has('c') ? Reading::token : Reading::value;
}

void write_key(std::string_view key, bool base64, Line& line) {
  if (base64) {
    encode_key(key, line);
  } else {
    line << key;
  }
}

void write_flag(std::string_view token, Line& line) {
  const std::string_view value = token.substr(1);
  line << ' ' << token[0];
  if (is_among(token[0], "NTR")) line << parse_i32(value).value_or(0);
  if (is_among(token[0], "CEJD")) line << parse_u64(value).value_or(0);
  if (token[0] == 'F') line << parse_u32(value).value_or(0);
  if (token[0] == 'M') line << value;
}

// The opaque stays with the proxy, which sends its own. So does `k` for a key that is not text: memcached echoes such a
// key raw if the item was made by N, an append or an increment, and a line break in it would split the reply.
void rebuild(const Tokens& tokens, size_t first, bool base64, Command& command, Workspace& workspace) {
  Line& echo = workspace.echo.clear();
  for (size_t i = first; i < tokens.size(); ++i) {
    const char letter = tokens[i][0];
    if (letter == 'q') {
      command.quiet = Quiet::meta;
    } else if (letter == 'O') {
      echo << ' ' << tokens[i];
    } else if (letter == 'k') {
      write_key(command.key, base64, echo << " k");
      if (base64) echo << " b";
      if (!base64 || is_text_key(command.key)) workspace.line << " k";
    } else if (!is_among(letter, idle_flags(command.verb))) {
      write_flag(tokens[i], workspace.line);
      if (letter == 'T') command.time = parse_i32(tokens[i].substr(1)).value_or(0);
      if (is_among(letter, "cfhlst")) echo << ' ' << letter;
    }
  }
  command.line = workspace.line.view();
  command.echo = echo.view();
}

void parse_debug(const Tokens& tokens, Command& command, Workspace& workspace) {
  const bool base64 = tokens[2] == "b";
  if (tokens.size() < 2 || tokens[1].size() > kMaxKeyBytes || (base64 && !decode_key(tokens[1], workspace.key))) {
    return reject(command, answer::kBadFormat);
  }
  command.key = base64 ? workspace.key.view() : tokens[1];
  write_key(command.key, base64, workspace.line.clear() << "me ");
  if (base64) workspace.line << " b";
  command.line = workspace.line.view();
}

std::string_view shape_error(const Tokens& tokens, Verb verb) {
  if (tokens.size() < 2) return answer::kError;
  if (tokens[1].size() > kMaxKeyBytes) return answer::kBadFormat;
  if (tokens.size() > kMaxTokens) {
    return verb == Verb::mg ? "CLIENT_ERROR options flags are too long\r\n" : "CLIENT_ERROR options flags too long\r\n";
  }
  return verb == Verb::ms && !parse_value_size(tokens[2]) ? answer::kBadFormat : "";
}

BodyBytes parse_with_flags(const Tokens& tokens, Command& command, Workspace& workspace) {
  if (const std::string_view error = shape_error(tokens, command.verb); !error.empty()) {
    reject(command, error);
    return 0;
  }
  const bool stores = command.verb == Verb::ms;
  const size_t size = stores ? parse_value_size(tokens[2]).value_or(0) : 0;
  const size_t first_flag = stores ? 3 : 2;
  const Flags flags(tokens, first_flag, command.verb, workspace.key);
  if (const std::string_view error = first_error(flags, command.verb); !error.empty()) {
    reject(command, error);
    return 0;
  }
  command.key = flags.has('b') ? workspace.key.view() : tokens[1];
  command.effect = effect_of(flags, command.verb);
  command.reading = reading_of(flags, command.verb);
  write_key(command.key, flags.has('b'), workspace.line.clear() << tokens[0] << ' ');
  if (stores) workspace.line << ' ' << size;
  rebuild(tokens, first_flag, flags.has('b'), command, workspace);
  return stores ? size + kCrlf.size() : 0;
}

}  // namespace

BodyBytes parse_meta(const Tokens& tokens, Command& command, Workspace& workspace) {
  if (has_meta_flags(command.verb)) return parse_with_flags(tokens, command, workspace);
  if (command.verb == Verb::me) {
    parse_debug(tokens, command, workspace);
  } else {
    command.answer = "MN\r\n";
  }
  return 0;
}

}  // namespace ketamux::protocol
