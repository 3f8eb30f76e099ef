// The worker threads, and the dealing of new clients among them.
#pragma once

#include <thread>

#include "proxy/app/process/resources.h"
#include "proxy/app/process/sockets.h"
#include "proxy/control/pause.h"
#include "proxy/frontend/authenticator.h"
#include "proxy/net/acceptor.h"

namespace ketamux::process {

// Its methods are for the control thread. Their callbacks run on a worker's.
class Workers final : public control::Pause::Workers {
 public:
  Workers(base::MemoryBudget& memory, pool::SnapshotChannel& channel, stats::ProxyStats& stats,
          const DescriptorReserve& reserve);
  ~Workers() { stop_threads(); }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  // In place of the listeners before.
  void accept_from(Sockets listeners, std::function<void()> done);
  // Stops accepting, and calls `done` for each worker when its last client has gone.
  void finish_up(std::function<void()> done);
  // Ends the threads, and puts the writes that they had not finished in the journals.
  void halt();
  // Calls `done` on `loop`, with the busiest clients of each worker.
  void list_clients(net::Loop& loop, std::function<void(std::vector<stats::ClientFigures>)> done);

  // For a takeover. While they are paused, new clients wait in the kernel.
  void set_paused(bool is_paused) override;
  bool come_to_rest() override;
  void stop_threads();
  // Of those that are stopped.
  void start_threads();
  // These two are for while the threads are stopped.
  std::vector<frontend::ClientState> client_states();
  void close_connections();
  // Serves a client of the process before.
  void inherit(net::Descriptor client, frontend::ClientState state);

 private:
  struct Thread {
    Thread(base::MemoryBudget& memory, pool::SnapshotChannel& channel, stats::ProxyStats& stats,
           security::LoginThrottle& throttle)
        : worker(loop, memory, channel, stats), authenticator(worker, throttle) {}

    net::EventLoop loop;
    frontend::Worker worker;
    frontend::Authenticator authenticator;
    std::thread thread;
  };

  void renew_acceptors();
  void deal(net::Descriptor client, frontend::ClientState state);

  security::LoginThrottle login_throttle_;
  const DescriptorReserve& reserve_;
  std::vector<std::unique_ptr<Thread>> threads_;
  // These belong to the first worker, which accepts for all. A lone worker then hands nothing over.
  Sockets listeners_;
  std::vector<std::unique_ptr<net::Acceptor>> acceptors_;
  bool is_paused_ = false;
  size_t next_ = 0;
};

}  // namespace ketamux::process
