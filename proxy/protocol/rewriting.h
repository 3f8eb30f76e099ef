// A client's command, changed for another key or another pool. Each result borrows `line`.
#pragma once

#include "proxy/protocol/command.h"
#include "proxy/protocol/text.h"

namespace ketamux::protocol {

// For a command with one key, which is longer than `bytes`. What it echoes stays as the client wrote it.
Command without_prefix(Command command, size_t bytes, Line& line);
// Of a set or a plain ms.
Command with_cas_token(Command store, uint64_t token, Line& line);
// An add, a replace, or a write with a CAS token.
bool is_conditional(const Command& write);
// Of a write that has succeeded: the same change for servers with other items and tokens, so with no condition. A
// lookup becomes a touch.
Command for_far_pool(const Command& write, Line& line);

}  // namespace ketamux::protocol
