// Accepts connections from a listening socket.
#pragma once

#include <cerrno>
#include <system_error>

#include "proxy/base/log.h"
#include "proxy/net/event_loop.h"
#include "proxy/net/listening_socket.h"

namespace ketamux::net {

class Acceptor {
 public:
  using Handler = std::function<void(Descriptor)>;

  Acceptor(EventLoop& loop, std::shared_ptr<ListeningSocket> socket, Handler handler)
      : socket_(std::move(socket)),
        handler_(std::move(handler)),
        resume_(loop.make_timer([this] { event_add(event_.get(), nullptr); })) {
    const auto ready = [](evutil_socket_t, short, void* self) { static_cast<Acceptor*>(self)->accept_some(); };
    event_.reset(event_new(loop.base(), socket_->fd(), EV_READ | EV_PERSIST, ready, this));
    event_add(event_.get(), nullptr);
  }

 private:
  void accept_some() {
    constexpr int kMostPerTurn = 64;
    for (int i = 0; i < kMostPerTurn; ++i) {
      Descriptor accepted(accept4(socket_->fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (accepted) {
        handler_(std::move(accepted));
        continue;
      }
      if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
        // The connection stays in the queue, so the socket would wake the loop without end.
        static log::Throttle throttle;
        throttle.warn("cannot accept connections for now: {}", std::generic_category().message(errno));
        event_del(event_.get());
        resume_->start(std::chrono::milliseconds(100));
      }
      return;
    }
  }

  std::shared_ptr<ListeningSocket> socket_;
  Handler handler_;
  Event event_;
  std::unique_ptr<Timer> resume_;
};

}  // namespace ketamux::net
