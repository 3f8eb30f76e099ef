// All that another process needs to go on with a client whose requests have ended.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "proxy/base/memory_budget.h"
#include "proxy/security/users.h"

namespace ketamux::frontend {

struct ClientState {
  // Call it for all before the first is served, or those that wait for memory get what the others hold.
  void reserve_memory(base::MemoryBudget& budget) {
    reservation = std::make_shared<base::Reservation>(budget, std::max(input.size(), admitted_bytes) + output.size());
  }

  std::string listener;  // the address that it came in by
  int descriptor = -1;   // in the process that took the state, which still owns it
  security::LoginId login;
  std::optional<bool> is_binary;
  bool is_forwarding = false;  // see Origin
  std::string input;           // received, and not yet run
  std::string output;          // replies that the socket had no room for
  // Of a refused value that is still arriving. That of a text command must then end with CRLF.
  size_t bytes_to_skip = 0;
  bool is_skipping_text_value = false;
  size_t admitted_bytes = 0;  // the length of the message that `input` begins, if it has been granted its memory
  std::shared_ptr<const base::Reservation> reservation;
};

}  // namespace ketamux::frontend
