#include "proxy/net/event_socket.h"

#include <netinet/tcp.h>

#include <cerrno>

#include "proxy/net/endpoint.h"

namespace ketamux::net {
namespace {

Transfer outcome(ssize_t result) {
  if (result >= 0) return {static_cast<size_t>(result)};
  return {0, errno == EAGAIN || errno == EINTR ? 0 : errno};
}

void toggle(const Event& event, bool on) { on ? event_add(event.get(), nullptr) : event_del(event.get()); }

}  // namespace

void set_option(int fd, int level, int option, int value) { setsockopt(fd, level, option, &value, sizeof value); }

void tune_tcp(int fd) {
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  // A peer that vanished is noticed within two minutes, and firewalls do not forget an idle connection.
  set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 6);
}

std::string peer_of(int fd) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  if (getpeername(fd, address, &size) != 0) return "a closed connection";
  if (storage.ss_family != AF_UNIX) return Endpoint(address, size).text();
  ucred peer{};
  size = sizeof peer;
  getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return "pid:" + std::to_string(peer.pid);
}

EventSocket::EventSocket(event_base* base, Descriptor fd)
    : fd_(std::move(fd)), read_event_(event_new(base, fd_.get(), EV_READ | EV_PERSIST, dispatch, this)) {}

Transfer EventSocket::read(std::span<char> into) {
  const ssize_t result = recv(fd_.get(), into.data(), into.size(), 0);
  return result == 0 ? Transfer{0, Transfer::kEndOfStream} : outcome(result);
}

Transfer EventSocket::write(std::span<const iovec> pieces) {
  if (pieces.size() == 1) return outcome(send(fd_.get(), pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL));
  msghdr message{};
  message.msg_iov = const_cast<iovec*>(pieces.data());
  message.msg_iovlen = pieces.size();
  return outcome(sendmsg(fd_.get(), &message, MSG_NOSIGNAL));
}

void EventSocket::end_writing() { shutdown(fd_.get(), SHUT_WR); }

void EventSocket::reset_on_close() {
  const linger at_once{1, 0};
  setsockopt(fd_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

void EventSocket::watch(bool reads, bool writes) {
  if (std::exchange(reads_, reads) != reads) toggle(read_event_, reads);
  if (std::exchange(writes_, writes) == writes) return;
  if (!write_event_) {
    write_event_.reset(event_new(event_get_base(read_event_.get()), fd_.get(), EV_WRITE | EV_PERSIST, dispatch, this));
  }
  toggle(write_event_, writes);
}

void EventSocket::dispatch(evutil_socket_t /*fd*/, short what, void* self) {
  SocketHandler& handler = *static_cast<EventSocket*>(self)->handler_;
  (what & EV_READ) != 0 ? handler.on_readable() : handler.on_writable();
}

}  // namespace ketamux::net
