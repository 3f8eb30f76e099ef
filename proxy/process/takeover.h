// The successor's side of a takeover; takeover_offer.h has the other. Until complete(), the running process is not
// disturbed, and a failure costs nothing.
#pragma once

#include "proxy/process/sockets.h"
#include "proxy/process/takeover_line.h"

namespace ketamux::process {

class Takeover {
 public:
  struct Handlers {
    std::function<void(net::Descriptor client, const std::string& listener)> on_client;
    std::function<void()> on_dismissed;  // the running process goes on, so this one must stop
  };

  // Waits for the offer, so make it before the loop runs. Throws std::runtime_error if no process hands over.
  Takeover(net::EventLoop& loop, const conf::Address& admin, Handlers handlers);

  // These two are empty after complete().
  [[nodiscard]] const Sockets& sockets() const { return sockets_; }
  [[nodiscard]] const SocketPtr& meeting() const { return meeting_; }
  // The addresses of the backends that may hold stale values.
  [[nodiscard]] const std::vector<std::string>& suspect_backends() const { return suspect_backends_; }
  void complete();

 private:
  void on_message(Message message);

  Handlers handlers_;
  std::optional<TakeoverLine> predecessor_;
  bool has_whole_offer_ = false;
  Sockets sockets_;
  SocketPtr meeting_;
  std::vector<std::string> suspect_backends_;
};

}  // namespace ketamux::process
