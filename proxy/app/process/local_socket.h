// How processes of one machine find each other: by abstract Unix sockets, which keep messages apart.
#pragma once

#include "proxy/net/descriptor.h"
#include "proxy/net/endpoint.h"

namespace ketamux::process {

net::Endpoint local_point(const std::string& name);
net::Descriptor make_local_socket();
// Not valid if another process has the name.
net::Descriptor listen_at(const net::Endpoint& point);
ucred peer_of(int fd);
// Whether the process at the other end belongs to this user or to root.
bool is_trusted_peer(int fd);

}  // namespace ketamux::process
