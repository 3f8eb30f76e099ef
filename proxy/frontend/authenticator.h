// Where a worker's new connections wait until they have done what their listener asks: a TLS handshake, a login, or
// both. Until then each is *pending*, and has no way to a backend.
#pragma once

#include "proxy/frontend/worker.h"
#include "proxy/net/background_thread.h"
#include "proxy/net/tls_socket.h"
#include "proxy/security/login_throttle.h"

namespace ketamux::frontend {

class Authenticator {
 public:
  Authenticator(Worker& worker, security::LoginThrottle& throttle);

  // A new client's state is only its listener.
  void receive(std::unique_ptr<net::Socket> socket, const ClientState& state);
  // Calls `done` when the last pending client is admitted or gone, within a second.
  void finish_up(std::function<void()> done);
  // These two are for a takeover, once the loop has ended.
  void add_client_states(std::vector<ClientState>& states) const;
  void close_connections() { tasks_.abandon(); }

  [[nodiscard]] base::MemoryPool& memory() const { return context_.thread.memory; }

 private:
  struct PendingClient;

  base::Task<> admit(std::unique_ptr<net::Socket> socket, filters::Listener& listener, std::string input);
  base::Task<bool> handshake(PendingClient& client, conf::TlsContextPtr tls);
  base::Task<bool> log_in(PendingClient& client, const filters::Listener& listener);
  base::Task<> linger(PendingClient& client);
  void start_handshakes();
  [[nodiscard]] bool has_room_for_handshake() const;

  Worker& worker_;
  Context& context_;
  security::LoginThrottle& login_throttle_;
  std::optional<net::BackgroundThread> handshaker_;  // so that a storm of handshakes holds up no request
  std::list<PendingClient*> pending_;
  std::list<PendingClient*> queued_;        // for their turn at a handshake
  std::list<PendingClient*> in_handshake_;  // the oldest first
  std::unique_ptr<net::Timer> queue_timer_;
  std::unique_ptr<net::Timer> closing_timer_;
  std::function<void()> when_done_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::frontend
