// The bytes that a client gets for a reply or an error, in its own protocol.
#pragma once

#include "proxy/backend/request.h"

namespace ketamux::frontend {

// Nothing where the client asked for silence, or where the ending says it all.
void render_reply(const Request& request, const protocol::Reply& reply, net::Inbox& input, net::Buffer& out);
// For a read that no backend could answer.
void render_miss(const Request& request, net::Buffer& out);
// `line` is the error as a text client would get it.
void render_error(const Request& request, std::string_view line, net::Buffer& out);
// What follows the last request of a command that had no error.
void render_ending(const Request& request, net::Buffer& out);

}  // namespace ketamux::frontend
