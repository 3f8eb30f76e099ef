// The sockets that the process listens on: those of the config, and those by which another process finds it.
#pragma once

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <map>

#include "conf/config.h"
#include "proxy/net/listening_socket.h"

namespace ketamux::process {

using SocketPtr = std::shared_ptr<net::ListeningSocket>;
using Sockets = std::map<std::string, SocketPtr>;  // by address

// The sockets of `listen` and `admin`: those of `open` that fit, and new ones. Throws std::runtime_error.
inline Sockets sockets_for(const conf::Config& config, const Sockets& open) {
  Sockets sockets;
  const auto provide = [&](const conf::Address& address, std::string_view setting) {
    try {
      const auto found = open.find(address.text());
      sockets[address.text()] =
          found != open.end() ? found->second : std::make_shared<net::ListeningSocket>(address.host, address.port);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("cannot listen on {} ({}): {}", address.text(), setting, error.what()));
    }
  };
  for (const conf::Address& address : config.listeners()) provide(address, "listen");
  provide(config.admin, "admin");
  for (const auto& [address, socket] : sockets) {
    const auto own = config.socket_modes.find(address);
    const std::optional<unsigned> mode = own != config.socket_modes.end() ? own->second : config.socket_mode;
    if (mode && address.starts_with('/')) chmod(address.c_str(), *mode);
  }
  return sockets;
}

// Processes of one machine find each other by abstract Unix sockets, of the kind that keeps messages apart.
inline net::Endpoint local_point(const std::string& name) {
  sockaddr_un address{AF_UNIX, {}};
  const size_t size = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return {reinterpret_cast<const sockaddr*>(&address),
          static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + size)};
}

inline net::Descriptor make_local_socket() {
  return net::Descriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

// Null if another process has the name.
inline SocketPtr listen_at(const net::Endpoint& point) {
  net::Descriptor fd = make_local_socket();
  const bool is_listening = bind(fd.get(), point.address(), point.size()) == 0 && listen(fd.get(), 1) == 0;
  return is_listening ? std::make_shared<net::ListeningSocket>(std::move(fd)) : nullptr;
}

inline ucred peer_of(int fd) {
  ucred peer{0, static_cast<uid_t>(-1), static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

// Whether the process at the other end belongs to this user or to root.
inline bool is_trusted_peer(int fd) { return peer_of(fd).uid == geteuid() || peer_of(fd).uid == 0; }

}  // namespace ketamux::process
