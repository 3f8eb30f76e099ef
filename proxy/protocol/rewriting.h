// A client's command, changed for another key or another pool. Each result borrows `line`.
#pragma once

#include "proxy/protocol/command.h"
#include "proxy/protocol/text.h"

namespace ketamux::protocol {

// For a command with one key, which is longer than `bytes`. What it echoes stays as the client wrote it.
Command without_prefix(Command command, size_t bytes, Line& line);
// Of a set or a plain ms.
Command with_cas_token(Command store, uint64_t token, Line& line);
// Of a write: the same change for servers with other tokens, with no value in its reply.
Command for_far_pool(const Command& write, Line& line);

}  // namespace ketamux::protocol
