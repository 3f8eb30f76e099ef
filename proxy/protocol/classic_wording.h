// Classic commands in place of the meta commands that a server lacks, and their replies turned back.
#pragma once

#include <string>

#include "proxy/protocol/reply.h"
#include "proxy/protocol/text.h"

namespace ketamux::protocol {

// For a key that is text. False if no classic command does the same. An `me` becomes a `gets`, which shows the CAS too.
bool write_as_classic(const Command& meta, bool has_gat, Line& line);

// An `ma` with N. If its incr or decr finds nothing, an add follows.
bool creates_counter(const Command& meta);
// That add, with its value but for the last CRLF.
void write_counter_creation(const Command& meta, Line& line);

// The bytes that the meta command would have drawn. Empty if `classic` cannot be a reply to what was sent for it.
std::string meta_reply_for(const Command& meta, const Reply& classic);

}  // namespace ketamux::protocol
