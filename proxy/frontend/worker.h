// All that one thread needs to serve its clients. It shares nothing with other workers on the request path.
#pragma once

#include <list>

#include "proxy/frontend/client.h"

namespace ketamux::frontend {

class Worker {
 public:
  Worker(net::Loop& loop, base::MemoryBudget& memory, pool::SnapshotChannel& channel, stats::ProxyStats& stats);
  ~Worker() { router_.abandon_all(); }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // `address` is that of the listener that it came in by. Turns the client away if there are too many.
  void serve(std::unique_ptr<net::Socket> socket, const std::string& address);
  // `input` is what it has sent already.
  void serve(std::unique_ptr<net::Socket> socket, filters::Listener& listener, std::string_view input,
             const security::LoginId& login);
  // Counts one more towards limits.clients, or turns it away.
  bool count_in(net::Socket& socket);
  Context& context() { return context_; }
  void turn_away(net::Socket& socket, std::string_view why);
  [[nodiscard]] size_t bytes_in_use() const { return thread_.memory.in_use(); }
  std::vector<stats::ClientFigures> busiest_clients();
  // Lets each client go when its commands are answered, by way of `heir` if there is one, and then calls `done`.
  using Heir = std::function<void(int descriptor, const std::string& listener, const std::string& login)>;
  void finish_up(Heir heir, std::function<void()> done);
  // Once its loop has ended.
  void doubt_unfinished_writes() { router_.doubt_unfinished_writes(); }

 private:
  void report_if_done();

  net::ThreadContext thread_;
  filters::Router router_;
  Context context_;
  std::list<std::optional<Client>> clients_;
  Heir heir_;
  std::function<void()> when_done_;
};

}  // namespace ketamux::frontend
