// The admin port. It runs on the control thread, so it never delays cache traffic.
#pragma once

#include <event2/http.h>

#include "proxy/control/pool_controller.h"
#include "proxy/net/event_loop.h"
#include "proxy/net/listening_socket.h"
#include "proxy/stats/proxy_stats.h"

namespace ketamux::admin {

class AdminServer {
 public:
  AdminServer(net::EventLoop& loop, std::shared_ptr<net::ListeningSocket> socket, const stats::ProxyStats& stats,
              const net::MemoryBudget& memory, control::PoolController& pool);

 private:
  struct Response {
    int status;
    std::string body;
    const char* type = "text/plain; charset=utf-8";
  };

  void handle(evhttp_request* request);
  Response get(std::string_view path);

  std::shared_ptr<net::ListeningSocket> socket_;
  const stats::ProxyStats& stats_;
  const net::MemoryBudget& memory_;
  control::PoolController& pool_;
  std::unique_ptr<evhttp, net::FreeWith<evhttp_free>> http_;
};

}  // namespace ketamux::admin
