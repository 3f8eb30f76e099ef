// Where a worker's new connections wait until they have done what their listener asks: a TLS handshake, a login, or
// both. Until then each is a *visitor*, which has no way to a backend.
#pragma once

#include "proxy/frontend/worker.h"
#include "proxy/net/background_thread.h"
#include "proxy/net/tls_socket.h"
#include "proxy/security/guess_brake.h"

namespace ketamux::frontend {

class Entrance {
 public:
  Entrance(Worker& worker, security::GuessBrake& brake);

  // A new client's state is only its listener.
  void receive(std::unique_ptr<net::Socket> socket, const ClientState& state);
  // Calls `done` when the last visitor is in or gone, within a second.
  void finish_up(std::function<void()> done);
  // These two are for a takeover, once the loop has ended.
  void add_client_states(std::vector<ClientState>& states) const;
  void close_connections() { tasks_.abandon(); }

  [[nodiscard]] base::MemoryPool& memory() const { return context_.thread.memory; }

 private:
  struct Visitor;

  base::Task<> attend(std::unique_ptr<net::Socket> socket, filters::Listener& listener, std::string input);
  base::Task<bool> shake_hands(Visitor& visitor, conf::TlsContextPtr tls);
  base::Task<bool> log_in(Visitor& visitor, const filters::Listener& listener);
  base::Task<> linger(Visitor& visitor);
  void start_handshakes();
  [[nodiscard]] bool has_room_for_handshake() const;

  Worker& worker_;
  Context& context_;
  security::GuessBrake& brake_;
  std::optional<net::BackgroundThread> handshaker_;  // so that a storm of handshakes holds up no request
  std::list<Visitor*> visitors_;
  std::list<Visitor*> queued_;   // for their turn to shake hands
  std::list<Visitor*> shaking_;  // the oldest first
  std::unique_ptr<net::Timer> queue_timer_;
  std::unique_ptr<net::Timer> closing_timer_;
  std::function<void()> when_done_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::frontend
