// The process's listening sockets, by address.
#pragma once

#include <map>

#include "conf/config.h"
#include "proxy/net/listening_socket.h"

namespace ketamux::process {

using SocketPtr = std::shared_ptr<net::ListeningSocket>;
using Sockets = std::map<std::string, SocketPtr>;

// The sockets of `listen` and `admin`: those of `open` that fit, and new ones. Throws std::runtime_error.
Sockets sockets_for(const conf::Config& config, const Sockets& open);

}  // namespace ketamux::process
