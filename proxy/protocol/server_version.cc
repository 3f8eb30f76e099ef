#include "proxy/protocol/server_version.h"

#include "proxy/protocol/cas.h"
#include "proxy/protocol/keys.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::protocol {
namespace {

std::string_view classic_verb(std::string_view mode) {
  if (mode == "E") return "add";
  if (mode == "A") return "append";
  if (mode == "P") return "prepend";
  return mode == "R" ? "replace" : "set";
}

Wording reword_store(const Command& command, Line& line) {
  const std::string_view verb = classic_verb(flag_in(command, 'M').value_or(""));
  const auto token = verb == "add" ? std::nullopt : flag_in(command, 'C');  // memcached's add ignores it too
  const bool extends = verb == "append" || verb == "prepend";
  if (flag_in(command, 'E') || (extends && flag_in(command, 'N')) || (token && (extends || flag_in(command, 'I'))))
    return Wording::impossible;
  line << (token ? "cas" : verb) << ' ' << command.key << ' ' << flag_in(command, 'F').value_or("0") << ' '
       << flag_in(command, 'T').value_or("0") << ' ' << Tokens(command.line)[2];
  if (token) line << ' ' << *token;
  return Wording::classic;
}

}  // namespace

ServerVersion ServerVersion::parse(std::string_view text) {
  ServerVersion version;
  const char* at = text.data();
  const char* const end = at + text.size();
  for (int parts = 0; parts < 3; ++parts) {
    unsigned part = 0;
    const auto [next, error] = std::from_chars(at, end, part);
    if (error != std::errc() || part > 999) return {};
    version.number = 1000 * version.number + part;
    at = next == end ? end : next + 1;
  }
  version.is_ketamux = text.find("ketamux") != std::string_view::npos;
  return version;
}

Wording reword_for(ServerVersion server, const Command& command, Line& line) {
  line.clear();
  if (command.verb == Verb::md && !server.compares_on_delete() && flag_in(command, 'C')) return Wording::impossible;
  if (server.has_final_meta_syntax()) {
    line << command.line;
    return Wording::meta;
  }
  if (!is_text_key(command.key)) return Wording::impossible;
  if (command.verb == Verb::ms) return reword_store(command, line);
  if (!server.has_meta()) {
    if (command.verb != Verb::md || command.effect != Effect::overwrites) return Wording::impossible;
    delete_command(command.key, line);
    return Wording::classic;
  }
  // The key goes as it is stored, even if the client wrote it in base64.
  const Tokens tokens(command.line);
  line << tokens[0] << ' ' << command.key;
  for (size_t i = 2; i < tokens.size(); ++i) {
    if (tokens[i] != "b") line << ' ' << tokens[i];
  }
  return Wording::meta;
}

}  // namespace ketamux::protocol
