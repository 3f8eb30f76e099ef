// One thread's connections to one server that were given up with writes unanswered.
//
// Closing one would not recall them: a frozen server wakes and runs them, perhaps after newer writes. So it is only
// half-closed, and their keys stay in doubt until the server closes its end, which shows that it has read everything.
#pragma once

#include <list>

#include "proxy/backend/exchange.h"
#include "proxy/freshness/doubt.h"
#include "proxy/net/thread_context.h"
#include "proxy/pool/view/routed_keys.h"
#include "proxy/pool/view/server.h"

namespace ketamux::pool {

class AbandonedConnections {
 public:
  AbandonedConnections(net::ThreadContext& thread, Server& server) : thread_(thread), server_(server) {}

  // Puts its writes in the journal. See Connection::Observer::on_fault().
  void add(const backend::Exchange& exchange, std::unique_ptr<net::Socket> socket);
  [[nodiscard]] bool empty() const { return connections_.empty(); }
  // For a process that ends: a member that leaves with a doubt costs the server all of its items.
  void overlook_own_deletes() { doubts_own_deletes_ = false; }
  // No write of another key is harmless if it lands late: see LinkedView.
  void set_client_keys(std::shared_ptr<const RoutedKeys> keys) { client_keys_ = std::move(keys); }

 private:
  class Abandoned final : private net::SocketHandler {
   public:
    explicit Abandoned(AbandonedConnections& owner);
    ~Abandoned() { drop_socket(); }
    Abandoned(const Abandoned&) = delete;
    Abandoned& operator=(const Abandoned&) = delete;

    void watch(std::unique_ptr<net::Socket> socket);
    // With no socket to prove anything, only time ends its doubts.
    void drop_socket();

    freshness::Doubt doubt;

   private:
    void on_readable() override;
    void on_writable() override {}
    void tick();
    void end();

    AbandonedConnections& owner_;
    std::unique_ptr<net::Socket> socket_;
    std::unique_ptr<net::Timer> timer_;
    int seconds_answering_ = 0;
  };

  net::ThreadContext& thread_;
  Server& server_;
  std::list<Abandoned> connections_;
  std::shared_ptr<const RoutedKeys> client_keys_ = std::make_shared<RoutedKeys>(RoutedKeys::all());
  bool doubts_own_deletes_ = true;
};

}  // namespace ketamux::pool
