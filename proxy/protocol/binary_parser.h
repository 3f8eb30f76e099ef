// Cuts a binary client's bytes into commands, each translated to a text one. Checks are those of memcached 1.6.18.
#pragma once

#include "proxy/protocol/command_line.h"
#include "proxy/protocol/command_parser.h"

namespace ketamux::protocol {

// Until the key is in, the packet counts as a partial line.
ParsedCommand parse_binary(std::string_view input, const ParseLimits& limits, Workspace& workspace);

}  // namespace ketamux::protocol
