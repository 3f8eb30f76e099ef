// The proxy's own commands on a backend connection, each of which ends in a callback.
#pragma once

#include <list>

#include "proxy/backend/connection.h"

namespace ketamux::backend {

class Errands final : private Requester {
 public:
  struct Outcome {
    const protocol::Reply* reply;  // null if there is none, or it is an error line
    Failure failure;               // then
  };
  using Callback = std::function<void(const Outcome&)>;

  Errands(base::MemoryPool& pool, Connection& connection) : pool_(pool), connection_(connection) {}

  void send(const protocol::Command& command, Callback callback);

 private:
  struct Errand {
    Request::Ptr request;
    Callback callback;
  };

  void on_reply(Request& request, const protocol::Reply& reply, net::Inbox& source) override;
  void on_failure(Request& request, Failure failure) override;
  void finish_oldest(const Outcome& outcome);

  base::MemoryPool& pool_;
  Connection& connection_;
  std::list<Errand> errands_;
};

}  // namespace ketamux::backend
