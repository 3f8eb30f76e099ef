// Commands that the proxy sends on its own account. Each borrows the key and writes into `line`.
#pragma once

#include "proxy/protocol/command.h"
#include "proxy/protocol/keys.h"

namespace ketamux::protocol {

inline Command version_command() { return {.verb = Verb::version, .line = "version"}; }

inline Command delete_command(std::string_view key, Line& line) {
  const bool text = is_text_key(key);
  if (text) {
    line.clear() << "delete " << key << (key == "noreply" ? " 0" : "");
  } else {
    encode_key(key, line.clear() << "md ");
    line << " b";
  }
  return {.verb = text ? Verb::del : Verb::md, .effect = Effect::overwrites, .key = key, .line = line.view()};
}

}  // namespace ketamux::protocol
