// The sockets that the process listens on: those of the config, and those by which another process finds it.
#pragma once

#include <map>

#include "conf/config.h"
#include "proxy/net/listening_socket.h"

namespace ketamux::process {

using SocketPtr = std::shared_ptr<net::ListeningSocket>;
using Sockets = std::map<std::string, SocketPtr>;  // by address

// The sockets of `listen` and `admin`: those of `open` that fit, and new ones. Throws std::runtime_error.
Sockets sockets_for(const conf::Config& config, const Sockets& open);

// Processes of one machine find each other by abstract Unix sockets, of the kind that keeps messages apart.
net::Endpoint local_point(const std::string& name);
net::Descriptor make_local_socket();
// Not valid if another process has the name.
net::Descriptor listen_at(const net::Endpoint& point);
ucred peer_of(int fd);
// Whether the process at the other end belongs to this user or to root.
bool is_trusted_peer(int fd);

}  // namespace ketamux::process
