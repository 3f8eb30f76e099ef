#include "proxy/app/process/local_socket.h"

#include <sys/un.h>

namespace ketamux::process {

net::Endpoint local_point(const std::string& name) {
  sockaddr_un address{AF_UNIX, {}};
  const size_t size = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return {reinterpret_cast<const sockaddr*>(&address),
          static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + size)};
}

net::Descriptor make_local_socket() {
  return net::Descriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

net::Descriptor listen_at(const net::Endpoint& point) {
  net::Descriptor fd = make_local_socket();
  const bool is_listening = bind(fd.get(), point.address(), point.size()) == 0 && listen(fd.get(), 1) == 0;
  return is_listening ? std::move(fd) : net::Descriptor();
}

ucred peer_of(int fd) {
  ucred peer{0, static_cast<uid_t>(-1), static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

bool is_trusted_peer(int fd) { return peer_of(fd).uid == geteuid() || peer_of(fd).uid == 0; }

}  // namespace ketamux::process
