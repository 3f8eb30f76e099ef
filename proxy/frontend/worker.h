// All that one thread needs to serve its clients. It shares nothing with other workers on the request path.
#pragma once

#include <list>

#include "proxy/frontend/client.h"

namespace ketamux::frontend {

class Worker {
 public:
  Worker(net::Loop& loop, base::MemoryBudget& memory, pool::SnapshotChannel& channel, stats::ProxyStats& stats);
  ~Worker() { close_connections(); }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // Turns the client away if there are too many, or if its login is gone.
  void serve(std::unique_ptr<net::Socket> socket, filters::Listener& listener, const ClientState& state);
  // Counts one more towards limits.clients, or turns it away.
  bool count_client(net::Socket& socket);
  Context& context() { return context_; }
  void refuse(net::Socket& socket, std::string_view why);
  [[nodiscard]] size_t bytes_in_use() const { return thread_.memory.in_use(); }
  [[nodiscard]] bool is_idle() const { return router_.is_idle(); }
  std::vector<stats::ClientFigures> busiest_clients();
  // Closes each client when its commands are answered, lets its own copies end, and then calls `done`.
  void finish_up(std::function<void()> done);

  // For a takeover. While it is paused, it begins no command.
  void set_paused(bool is_paused);
  // True once it is paused and all its work has ended. Ask until then: it closes clients that hold that up for long.
  bool come_to_rest();
  void add_client_states(std::vector<ClientState>& states);

  // These two are for when its loop has ended.
  void close_connections();
  void doubt_unfinished_writes() { router_.doubt_unfinished_writes(); }

 private:
  void report_if_done();

  net::ThreadContext thread_;
  filters::Router router_;
  Context context_;
  std::list<std::optional<Client>> clients_;
  bool is_paused_ = false;
  std::optional<net::Time> idle_since_;  // when the pools first were, in this pause
  std::function<void()> when_done_;
  std::unique_ptr<net::Timer> next_look_;
  int looks_ = 0;
};

}  // namespace ketamux::frontend
