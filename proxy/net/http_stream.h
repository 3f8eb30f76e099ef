// The stream under an HTTP connection of libevent, with TLS or without.
#pragma once

#include <event2/bufferevent.h>

#include "proxy/net/event_loop.h"
#include "proxy/security/tls_context.h"

namespace ketamux::net {

// `ssl` is null for no TLS. libevent gives the stream its socket.
bufferevent* make_http_stream(EventLoop& loop, security::Ssl ssl);
// Why its TLS has failed, as a sentence about the peer, or an empty text.
std::string tls_trouble_of(bufferevent* stream);

}  // namespace ketamux::net
