// Hands the listening sockets from a running process to its successor, so that no connection is refused in between.
//
// They meet on an abstract Unix socket that is named after the admin address, and each checks that the other is the
// same user or root. The successor gets a message for each socket and each backend that it must not trust, and answers
// when it is ready. Then it gets each client, between two commands. Later releases must go on understanding these
// messages.
#pragma once

#include "proxy/net/acceptor.h"
#include "proxy/server/sockets.h"

namespace ketamux::server {

// The running process's side.
class TakeoverOffer final : private net::SocketHandler {
 public:
  struct Estate {
    Sockets sockets;
    std::vector<std::string> suspect_backends;  // the addresses of those that may hold stale values
  };

  // `pass_client` may be called from any thread, while this lives.
  using TakenHandler =
      std::function<void(std::function<void(int descriptor, const std::string& listener)> pass_client)>;

  // `inherited` is the meeting socket of the process before, if any. `on_taken` is called when a successor is ready.
  TakeoverOffer(net::EventLoop& loop, const conf::Address& admin, SocketPtr inherited, std::function<Estate()> estate,
                TakenHandler on_taken);

 private:
  void on_readable() override;
  void on_writable() override {}
  void greet(net::Descriptor successor);

  net::EventLoop& loop_;
  SocketPtr meeting_;
  std::function<Estate()> estate_;
  TakenHandler on_taken_;
  std::optional<net::Acceptor> acceptor_;
  std::unique_ptr<net::Socket> successor_;
};

// The successor's side. Until complete(), the running process is not disturbed, and a failure costs nothing.
class Takeover {
 public:
  using ClientHandler = std::function<void(net::Descriptor client, const std::string& listener)>;

  // Throws std::runtime_error if no process hands over.
  explicit Takeover(const conf::Address& admin);

  [[nodiscard]] const TakeoverOffer::Estate& estate() const { return estate_; }
  [[nodiscard]] const SocketPtr& meeting() const { return meeting_; }
  void complete(net::EventLoop& loop, ClientHandler on_client);

 private:
  void receive_client();

  net::Descriptor predecessor_;
  net::Event readable_;
  ClientHandler on_client_;
  TakeoverOffer::Estate estate_;
  SocketPtr meeting_;
};

}  // namespace ketamux::server
