// What becomes of the bytes after a text line that is refused. They may be a value, which is often a user's text
// and must never be run as commands. So the value is skipped if its size is certain, and else the connection is closed.
#pragma once

#include "proxy/protocol/text.h"

namespace ketamux::protocol {

// Also true of a line that only resembles a storage command.
bool may_precede_value(std::string_view line);

// Without its CRLF. A key with a space or a line break, or an empty one, moves another token into the size's place.
std::optional<size_t> certain_value_size(std::string_view line);

}  // namespace ketamux::protocol
