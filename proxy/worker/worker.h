// All that one thread needs to serve its clients. It shares nothing with other workers on the request path.
#pragma once

#include <list>

#include "proxy/client/client.h"

namespace ketamux::worker {

class Worker {
 public:
  Worker(net::Loop& loop, size_t number, const routing::Board& board, stats::ProxyStats& stats,
         routing::Router::FaultHandler on_fault);
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  void serve(std::unique_ptr<net::Socket> socket);
  // Closes each client when its commands are answered, and then calls `done`.
  void finish_up(std::function<void()> done);

 private:
  void report_if_done();

  net::ThreadContext thread_;
  routing::Router router_;
  client::Context context_;
  std::list<std::optional<client::Client>> clients_;
  std::function<void()> when_done_;
};

}  // namespace ketamux::worker
