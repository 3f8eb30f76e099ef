#include "proxy/protocol/server_version.h"

#include "proxy/protocol/cas.h"
#include "proxy/protocol/classic_wording.h"
#include "proxy/protocol/keys.h"

namespace ketamux::protocol {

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
  const Verb verb = command.verb;
  if (verb == Verb::md && !server.compares_on_delete() && flag_in(command, 'C')) return Wording::impossible;
  if (!is_meta(verb) || (server.has_final_meta_syntax() && !server.lacking.has(verb))) {
    line << command.line;
    return Wording::native;
  }
  if (!is_text_key(command.key)) return Wording::impossible;
  if (verb == Verb::ms || !server.has_meta() || server.lacking.has(verb))
    return write_as_classic(command, server.has_gat(), line) ? Wording::classic : Wording::impossible;
  // The key goes as it is stored, even if the client wrote it in base64.
  const Tokens tokens(command.line);
  line << tokens[0] << ' ' << command.key;
  for (size_t i = 2; i < tokens.size(); ++i) {
    if (tokens[i] != "b") line << ' ' << tokens[i];
  }
  return Wording::native;
}

}  // namespace ketamux::protocol
