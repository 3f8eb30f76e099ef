// The whole process: the control thread, the workers, the listeners and the signals.
#pragma once

#include "proxy/admin/admin_server.h"
#include "proxy/net/acceptor.h"
#include "proxy/net/dns_resolver.h"
#include "proxy/server/resources.h"
#include "proxy/server/worker_thread.h"

namespace ketamux::server {

class Server {
 public:
  // Binds every port, or throws std::runtime_error.
  explicit Server(const conf::Config& config);
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  // Becomes the control thread, and returns after TERM or INT.
  void run();

 private:
  void start_accepting();
  void deal(net::Descriptor client);
  void on_signal(int signal);
  void finish_up();

  std::shared_ptr<const conf::Config> config_;
  std::vector<std::shared_ptr<net::ListeningSocket>> listeners_;
  stats::ProxyStats stats_;
  net::MemoryBudget memory_;
  DescriptorReserve reserve_;
  net::EventLoop loop_;
  HeapTrimmer trimmer_;
  net::ThreadContext control_;
  net::DnsResolver resolver_;
  control::PoolController pool_;
  std::optional<admin::AdminServer> admin_;
  std::vector<net::Event> signals_;
  std::unique_ptr<net::Timer> deadline_;
  size_t finished_workers_ = 0;
  std::vector<std::unique_ptr<WorkerThread>> workers_;

  // These belong to the first worker, which accepts for all. A lone worker then hands nothing over.
  std::vector<std::unique_ptr<net::Acceptor>> acceptors_;
  size_t next_worker_ = 0;
};

}  // namespace ketamux::server
