// Accepts connections from a listening socket.
#pragma once

#include "proxy/net/event_loop.h"
#include "proxy/net/listening_socket.h"

namespace ketamux::net {

class Acceptor {
 public:
  using Handler = std::function<void(Descriptor)>;

  Acceptor(EventLoop& loop, std::shared_ptr<ListeningSocket> socket, Handler handler);

 private:
  void accept_some();

  std::shared_ptr<ListeningSocket> socket_;
  Handler handler_;
  Event event_;
  std::unique_ptr<Timer> resume_;
};

}  // namespace ketamux::net
