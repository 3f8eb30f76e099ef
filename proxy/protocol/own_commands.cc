#include "proxy/protocol/own_commands.h"

#include <ctime>

#include "proxy/protocol/keys.h"

namespace ketamux::protocol {

Command delete_command(std::string_view key, Line& line) {
  const bool text = is_text_key(key);
  if (text) {
    line.clear() << "delete " << key << (key == "noreply" ? " 0" : "");  // or newer servers would not answer
  } else {
    start_meta("md", key, line);
  }
  return {.verb = text ? Verb::del : Verb::md, .effect = Effect::overwrites, .key = key, .line = line.view()};
}

Command read_command(std::string_view key, Line& line) {
  return is_text_key(key) ? Command{.verb = Verb::gets, .key = key, .line = "gets"} : fetch_command(key, line);
}

Command look_command(std::string_view key, Line& line) {
  return {.verb = Verb::me, .key = key, .line = start_meta("me", key, line).view()};
}

Command cas_command(std::string_view key, Line& line) {
  start_meta("mg", key, line) << " c u";
  return {.verb = Verb::mg, .key = key, .line = line.view(), .echo = " c"};
}

Command touching_cas_command(std::string_view key, Line& line) {
  start_meta("mg", key, line) << " c";
  return {.verb = Verb::mg, .key = key, .line = line.view(), .echo = " c"};
}

Command delete_if_unchanged_command(std::string_view key, uint64_t cas, bool compares_on_delete, Line& line) {
  if (cas == 0) return delete_command(key, line);
  if (!compares_on_delete) {
    Command store = store_command(key, {.verb = Verb::cas, .size = 0, .exptime = -1, .cas = cas}, line);
    store.body = kCrlf;
    return store;
  }
  start_meta("md", key, line) << " C" << cas;
  return {.verb = Verb::md, .effect = Effect::builds_on, .key = key, .line = line.view()};
}

int32_t time_in(int64_t seconds) {
  return static_cast<int32_t>(
      std::min<int64_t>(seconds > kLongestDelay ? std::time(nullptr) + seconds : seconds, INT32_MAX));
}

Command flush_command(int64_t time, Line& line) {
  line.clear() << "flush_all";
  if (time > 0) line << ' ' << time;
  return {.verb = Verb::flush_all,
          .effect = Effect::overwrites,
          .time = static_cast<int32_t>(std::max<int64_t>(time, 0)),
          .line = line.view()};
}

Command fetch_command(std::string_view key, Line& line) {
  start_meta("mg", key, line) << " v f t c u";
  return {.verb = Verb::mg, .key = key, .line = line.view(), .echo = " f t c"};
}

Command store_command(std::string_view key, const Store& store, Line& line) {
  const bool text = is_text_key(key);
  if (text) {
    line.clear() << kVerbNames[static_cast<size_t>(store.verb)] << ' ' << key << ' ' << store.flags << ' '
                 << store.exptime << ' ' << store.size;
  } else {
    start_store(key, store.size, line) << " F" << store.flags << " T" << store.exptime;
    if (store.verb == Verb::add) line << " ME";
  }
  if (store.verb == Verb::cas) line << (text ? " " : " C") << store.cas;
  return {.verb = text ? store.verb : Verb::ms,
          .effect = store.verb == Verb::set ? Effect::overwrites : Effect::builds_on,
          .key = key,
          .line = line.view()};
}

Command peek_command(std::string_view key, bool with_value, Line& line) {
  start_meta("mg", key, line) << (with_value ? " c s t u v" : " c s t u");
  return {.verb = Verb::mg, .key = key, .line = line.view(), .echo = " c s t"};
}

Command renew_command(std::string_view key, uint64_t cas, Line& line) {
  start_store(key, 0, line) << " MA C" << cas;
  return {.verb = Verb::ms, .effect = Effect::builds_on, .key = key, .line = line.view(), .body = kCrlf};
}

Command reopen_command(std::string_view key, uint64_t cas, Line& line) {
  start_meta("md", key, line) << " I";
  if (cas != 0) line << " C" << cas;
  return {.verb = Verb::md, .effect = Effect::builds_on, .key = key, .line = line.view()};
}

}  // namespace ketamux::protocol
