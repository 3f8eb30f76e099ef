// The real Socket, on raw libevent events. Bufferevents would add an ioctl to each read and an epoll_ctl to each write.
#pragma once

#include <netinet/in.h>

#include "proxy/net/descriptor.h"
#include "proxy/net/event.h"
#include "proxy/net/socket.h"

namespace ketamux::net {

void set_option(int fd, int level, int option, int value);
// No delay for small writes, and keepalive. Accepted sockets inherit both from their listener.
void tune_tcp(int fd);
// Its address, or at a Unix socket "pid:" and its process.
std::string peer_of(int fd);

class EventSocket final : public Socket {
 public:
  EventSocket(event_base* base, Descriptor fd);

  Transfer read(std::span<char> into) override;
  Transfer write(std::span<const iovec> pieces) override;
  void end_writing() override;
  void reset_on_close() override;
  void set_handler(SocketHandler& handler) override { handler_ = &handler; }
  void watch(bool reads, bool writes) override;
  [[nodiscard]] std::string peer() const override { return peer_of(fd_.get()); }
  [[nodiscard]] int descriptor() const override { return fd_.get(); }

 private:
  static void dispatch(evutil_socket_t fd, short what, void* self);

  Descriptor fd_;
  Event read_event_;
  Event write_event_;  // made when first needed; most sockets never fill
  SocketHandler* handler_ = nullptr;
  bool reads_ = false;
  bool writes_ = false;
};

}  // namespace ketamux::net
