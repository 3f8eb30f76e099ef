// The running process's side of a takeover.
//
// A successor gets each listening socket, may ask for the state, and answers when it is ready. Then it gets each
// client, between two commands. No connection is refused in between.
#pragma once

#include "proxy/app/process/sockets.h"
#include "proxy/app/process/state_feed.h"
#include "proxy/net/acceptor.h"

namespace ketamux::process {

class TakeoverOffer {
 public:
  struct Terms {
    Sockets sockets;
    std::vector<std::string> suspect_backends;  // their addresses, for a successor that takes no state
    net::Duration time_to_get_ready;
    std::function<std::unique_ptr<StateFeed>(TakeoverLine&)> feed_state;  // null if there is none to give
  };

  // `inherited` is the meeting socket of the process before, if any. `on_taken` is called when a successor is ready.
  TakeoverOffer(net::EventLoop& loop, const conf::Address& admin, SocketPtr inherited, std::function<Terms()> terms,
                std::function<void()> on_taken);

  // These two are for after `on_taken`. Any thread may pass a client, and then close its own descriptor.
  void pass_client(int descriptor, const std::string& listener, const std::string& login);
  void when_all_is_passed(std::function<void()> done);

 private:
  void greet(net::Descriptor successor);
  void on_answer(const std::optional<Message>& answer);
  void dismiss();

  net::EventLoop& loop_;
  SocketPtr meeting_;
  std::function<Terms()> terms_;
  std::function<void()> on_taken_;
  std::optional<net::Acceptor> acceptor_;
  std::optional<TakeoverLine> successor_;
  std::unique_ptr<StateFeed> feed_;
  std::unique_ptr<net::Timer> deadline_;
  bool is_taken_ = false;
};

}  // namespace ketamux::process
