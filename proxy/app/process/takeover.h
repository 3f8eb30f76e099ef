// The successor's side of a takeover; takeover_offer.h has the other. Every call blocks, and throws std::runtime_error
// if the takeover has failed. The running process then goes on.
#pragma once

#include "proxy/app/process/takeover_line.h"
#include "proxy/control/saved_state.h"

namespace ketamux::process {

class Takeover {
 public:
  struct Client {
    net::Descriptor descriptor;
    frontend::ClientState state;
  };

  // Gets the listening sockets, which disturbs nobody.
  explicit Takeover(const conf::Address& admin);

  [[nodiscard]] const Sockets& sockets() const { return sockets_; }
  [[nodiscard]] const SocketPtr& meeting() const { return meeting_; }
  // From here until commit(), or the end of this object, nobody serves.
  control::Inheritance take_state(net::Duration calendar_offset);
  // Gives the clients, which are this process's from now on.
  std::vector<Client> commit();

 private:
  TakeoverLine predecessor_;
  Sockets sockets_;
  SocketPtr meeting_;
  std::chrono::milliseconds longest_pause_{};
  std::vector<Client> clients_;
};

}  // namespace ketamux::process
