// The successor's side of a takeover; takeover_offer.h has the other. Until complete(), the running process is not
// disturbed, and a failure costs nothing.
#pragma once

#include "proxy/app/process/sockets.h"
#include "proxy/app/process/takeover_line.h"
#include "proxy/control/saved_state.h"
#include "proxy/security/users.h"

namespace ketamux::process {

class Takeover {
 public:
  struct Handlers {
    std::function<void(net::Descriptor client, const std::string& listener, const std::string& login)> on_client;
    std::function<void()> on_dismissed;  // the running process goes on, so this one must stop
    std::function<void(const control::Journals&)> on_journals;
    std::function<void()> on_predecessor_gone;
  };

  // Waits for the offer, so make it before the loop runs. Throws std::runtime_error if no process hands over.
  Takeover(net::EventLoop& loop, const conf::Address& admin, Handlers handlers);

  // These two are empty after complete().
  [[nodiscard]] const Sockets& sockets() const { return sockets_; }
  [[nodiscard]] const SocketPtr& meeting() const { return meeting_; }
  // Waits for the state, so call it before the loop runs. The running process's view stands still from then on.
  control::Inheritance inherit(bool wants_state);
  void complete();

 private:
  void on_message(Message message);
  void wait_until(const bool& is_done);

  net::Loop& loop_;
  Handlers handlers_;
  std::optional<TakeoverLine> predecessor_;
  bool is_waiting_ = false;  // the loop does not run yet
  bool has_whole_offer_ = false;
  Sockets sockets_;
  SocketPtr meeting_;
  std::vector<std::string> suspect_backends_;
  bool is_state_on_offer_ = false;
  bool has_state_ = false;
  std::string state_;
  security::LoginId login_{security::kUnnamedLogin};
};

}  // namespace ketamux::process
