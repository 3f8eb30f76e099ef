#include "proxy/protocol/rewriting.h"

#include "proxy/protocol/cas.h"
#include "proxy/protocol/keys.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::protocol {

Command without_prefix(Command command, size_t bytes, Line& line) {
  command.key.remove_prefix(bytes);
  if (is_retrieval(command.verb) || command.line.empty()) return command;
  if (command.verb == Verb::del) {
    command.line = delete_command(command.key, line).line;
    return command;
  }
  const bool is_meta = command.verb >= Verb::mg;
  const Tokens tokens(command.line);
  bool is_encoded = false;
  for (size_t i = 2; is_meta && i < tokens.size(); ++i) is_encoded = is_encoded || tokens[i] == "b";
  line.clear() << tokens[0] << ' ';
  is_encoded ? encode_key(command.key, line) : void(line << command.key);
  for (size_t i = 2; i < tokens.size(); ++i) {
    if (!is_meta || tokens[i] != "k") line << ' ' << tokens[i];
  }
  command.line = line.view();
  return command;
}

Command with_cas_token(Command store, uint64_t token, Line& line) {
  store.effect = Effect::builds_on;
  if (store.verb == Verb::ms) {
    line.clear() << store.line << " C" << token;
  } else {
    store.verb = Verb::cas;
    line.clear() << "cas" << store.line.substr(store.line.find(' ')) << ' ' << token;
  }
  store.line = line.view();
  return store;
}

bool is_conditional(const Command& write) {
  const std::string_view mode = write.verb == Verb::ms ? flag_in(write, 'M').value_or("") : "";
  return write.verb == Verb::add || write.verb == Verb::replace || mode == "E" || mode == "R" ||
         (!is_lookup(write.verb) && !cas_token_in(write).empty());
}

Command for_far_pool(const Command& write, Line& line) {
  Command far{.verb = write.verb, .effect = write.effect, .time = write.time, .key = write.key};
  if (is_lookup(write.verb) && is_text_key(write.key)) {
    far.verb = Verb::touch;
    line.clear() << "touch " << write.key << ' ' << write.time;
  } else if (is_lookup(write.verb)) {
    start_meta("mg", write.key, line) << " T" << write.time;
  } else if (write.verb == Verb::cas) {
    far = {.verb = Verb::set, .effect = Effect::overwrites, .key = write.key};
    line.clear() << "set" << write.line.substr(3, write.line.rfind(' ') - 3);
  } else if (write.verb == Verb::add || write.verb == Verb::replace) {
    far = {.verb = Verb::set, .effect = Effect::overwrites, .key = write.key};
    line.clear() << "set" << write.line.substr(write.line.find(' '));
  } else if (has_meta_flags(write.verb)) {
    const Tokens tokens(write.line);
    line.clear() << tokens[0] << ' ' << tokens[1];
    for (size_t i = 2; i < tokens.size(); ++i) {
      const bool is_condition =
          tokens[i][0] == 'C' || (write.verb == Verb::ms && (tokens[i] == "ME" || tokens[i] == "MR"));
      if (!is_condition) line << ' ' << tokens[i];
    }
  } else {
    line.clear() << write.line;
  }
  far.line = line.view();
  return far;
}

}  // namespace ketamux::protocol
