#include "proxy/protocol/own_commands.h"

#include "proxy/protocol/keys.h"

namespace ketamux::protocol {
namespace {

Line& start_meta(std::string_view verb, std::string_view key, Line& line) {
  line.clear() << verb << ' ';
  if (is_text_key(key)) return line << key;
  encode_key(key, line);
  return line << " b";
}

}  // namespace

Command delete_command(std::string_view key, Line& line) {
  const bool text = is_text_key(key);
  if (text) {
    line.clear() << "delete " << key << (key == "noreply" ? " 0" : "");  // or newer servers would not answer
  } else {
    start_meta("md", key, line);
  }
  return {.verb = text ? Verb::del : Verb::md, .effect = Effect::overwrites, .key = key, .line = line.view()};
}

Command inspect_command(std::string_view key, Line& line) {
  return {.verb = Verb::me, .key = key, .line = start_meta("me", key, line).view()};
}

Command delete_if_unchanged_command(std::string_view key, uint64_t cas, Line& line) {
  start_meta("md", key, line) << " C" << cas;
  return {.verb = Verb::md, .effect = Effect::builds_on, .key = key, .line = line.view()};
}

Command flush_command(int64_t time, Line& line) {
  line.clear() << "flush_all";
  if (time > 0) line << ' ' << time;
  return {.verb = Verb::flush_all,
          .effect = Effect::overwrites,
          .time = static_cast<int32_t>(std::max<int64_t>(time, 0)),
          .line = line.view()};
}

}  // namespace ketamux::protocol
