// A backend connection that was given up with writes unanswered.
//
// Closing it would not recall them: a frozen server wakes and runs them, perhaps after newer writes. So it is only
// half-closed, and their keys stay in doubt until the backend closes its end, which shows that it has read everything.
#pragma once

#include "proxy/net/thread_context.h"
#include "proxy/routing/shared_backend.h"

namespace ketamux::routing {

class Abandoned final : private net::SocketHandler {
 public:
  // `on_over` destroys this.
  Abandoned(net::ThreadContext& thread, SharedBackend& backend, std::function<void()> on_over);
  ~Abandoned() { drop_socket(); }
  Abandoned(const Abandoned&) = delete;
  Abandoned& operator=(const Abandoned&) = delete;

  freshness::Doubt& doubt() { return doubt_; }
  void watch(std::unique_ptr<net::Socket> socket);
  // Takes over the doubts of an older one. With no socket to prove anything, only time ends them.
  void absorb(Abandoned& older);

 private:
  void on_readable() override;
  void on_writable() override {}
  void tick();
  void drop_socket();

  net::ThreadContext& thread_;
  SharedBackend& backend_;
  std::function<void()> on_over_;
  freshness::Doubt doubt_;
  std::unique_ptr<net::Socket> socket_;
  std::unique_ptr<net::Timer> timer_;
  int seconds_answering_ = 0;
};

}  // namespace ketamux::routing
