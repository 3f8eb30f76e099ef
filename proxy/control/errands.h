// The control thread's own connection to a backend, for commands that end in a callback.
#pragma once

#include <deque>

#include "proxy/backend/connection.h"

namespace ketamux::control {

class Errands final : private Requester {
 public:
  // The reply is null after a fault.
  using Callback = std::function<void(const protocol::Reply* reply)>;

  explicit Errands(net::ThreadContext& thread);

  void aim_at(const std::optional<net::Endpoint>& endpoint, net::Duration timeout);
  void send(const protocol::Command& command, Callback callback);
  [[nodiscard]] const Fault& last_fault() const { return last_fault_; }

 private:
  struct Errand {
    Request::Ptr request;
    Callback callback;
  };

  void on_reply(Request& request, const protocol::Reply& reply, net::Inbox& source) override;
  void on_failure(Request& request, Failure failure) override;
  void finish_oldest(const protocol::Reply* reply);

  net::ThreadContext& thread_;
  std::deque<Errand> errands_;
  Fault last_fault_{};
  stats::Counters<stats::Backend> uncounted_;  // the backend's figures are those of clients' requests
  backend::Connection connection_;
};

}  // namespace ketamux::control
