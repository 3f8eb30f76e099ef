// A backend connection that was given up with writes unanswered.
//
// Closing it would not recall them: a frozen server wakes and runs them, perhaps after newer writes. So it is only
// half-closed, and their keys stay in doubt until the backend closes its end, which shows that it has read everything.
#pragma once

#include "proxy/net/thread_context.h"
#include "proxy/pool/view/server.h"

namespace ketamux::pool {

class AbandonedConnection final : private net::SocketHandler {
 public:
  // `on_over` destroys this.
  AbandonedConnection(net::ThreadContext& thread, Server& server, std::function<void()> on_over);
  ~AbandonedConnection() { drop_socket(); }
  AbandonedConnection(const AbandonedConnection&) = delete;
  AbandonedConnection& operator=(const AbandonedConnection&) = delete;

  freshness::Doubt& doubt() { return doubt_; }
  void watch(std::unique_ptr<net::Socket> socket);
  // Takes over the doubts of an older one. With no socket to prove anything, only time ends them.
  void absorb(AbandonedConnection& older);

 private:
  void on_readable() override;
  void on_writable() override {}
  void tick();
  void drop_socket();

  net::ThreadContext& thread_;
  Server& server_;
  std::function<void()> on_over_;
  freshness::Doubt doubt_;
  std::unique_ptr<net::Socket> socket_;
  std::unique_ptr<net::Timer> timer_;
  int seconds_answering_ = 0;
};

}  // namespace ketamux::pool
