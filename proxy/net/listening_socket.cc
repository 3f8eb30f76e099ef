#include "proxy/net/listening_socket.h"

#include <netdb.h>
#include <sys/stat.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

#include "proxy/net/event_socket.h"

namespace ketamux::net {
namespace {

Endpoint resolve_now(const std::string& host, uint16_t port) {
  if (const auto literal = Endpoint::literal(host, port)) return *literal;
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found); error != 0) {
    throw std::runtime_error(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, FreeWith<freeaddrinfo>> owner(found);
  const addrinfo* chosen = found;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = found;
  return {chosen->ai_addr, chosen->ai_addrlen};
}

// A socket file that refuses connections was left by a process that died. Any other file is not ours to remove.
void remove_leftover(const std::string& path, const Endpoint& endpoint) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return;
  if (!S_ISSOCK(status.st_mode)) throw std::runtime_error("a file that is not a socket is in the way");
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (connect(probe.get(), endpoint.address(), endpoint.size()) != 0 && errno == ECONNREFUSED) unlink(path.c_str());
}

}  // namespace

ListeningSocket::ListeningSocket(const std::string& host, uint16_t port) {
  const Endpoint endpoint = resolve_now(host, port);
  fd_ = Descriptor(socket(endpoint.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd_) throw std::runtime_error(std::generic_category().message(errno));
  if (endpoint.family() == AF_UNIX) {
    remove_leftover(host, endpoint);
  } else {
    set_option(fd(), SOL_SOCKET, SO_REUSEADDR, 1);
    tune_tcp(fd());
  }
  if (endpoint.family() == AF_INET6) set_option(fd(), IPPROTO_IPV6, IPV6_V6ONLY, 1);
  constexpr int kBacklog = 65535;  // the kernel lowers it to net.core.somaxconn
  if (bind(fd(), endpoint.address(), endpoint.size()) != 0 || listen(fd(), kBacklog) != 0) {
    throw std::runtime_error(errno == EADDRINUSE ? "address already in use; is memcached or another ketamux on it?"
                                                 : std::generic_category().message(errno));
  }
  if (endpoint.family() == AF_UNIX) file_ = host;
}

void ListeningSocket::check_host(const std::string& host) {
  const Endpoint endpoint = resolve_now(host, 0);
  const Descriptor fd(socket(endpoint.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!fd || bind(fd.get(), endpoint.address(), endpoint.size()) != 0)
    throw std::runtime_error(std::generic_category().message(errno));
}

Endpoint ListeningSocket::own_endpoint() const {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  getsockname(fd(), reinterpret_cast<sockaddr*>(&storage), &size);
  return {reinterpret_cast<sockaddr*>(&storage), size};
}

bool ListeningSocket::listens_at(const std::string& host, uint16_t port) const {
  int is_listening = 0;
  socklen_t size = sizeof is_listening;
  getsockopt(fd(), SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &size);
  const bool has_lost_its_file = host.starts_with('/') && access(host.c_str(), F_OK) != 0;
  return is_listening != 0 && !has_lost_its_file && address() == resolve_now(host, port).text();
}

void ListeningSocket::tune() const {
  evutil_make_socket_nonblocking(fd());
  if (own_endpoint().family() != AF_UNIX) tune_tcp(fd());
}

ListeningSocket::~ListeningSocket() {
  if (!file_.empty()) unlink(file_.c_str());
}

}  // namespace ketamux::net
