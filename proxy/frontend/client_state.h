// All that another process needs to go on with a client whose requests have ended.
#pragma once

#include <optional>
#include <string>

#include "proxy/security/users.h"

namespace ketamux::frontend {

struct ClientState {
  std::string listener;  // the address that it came in by
  int descriptor = -1;   // in the process that took the state, which still owns it
  security::LoginId login;
  std::optional<bool> is_binary;
  std::string input;   // received, and not yet run
  std::string output;  // replies that the socket had no room for
  // Of a refused value that is still arriving. That of a text command must then end with CRLF.
  size_t bytes_to_skip = 0;
  bool is_skipping_text_value = false;
};

}  // namespace ketamux::frontend
