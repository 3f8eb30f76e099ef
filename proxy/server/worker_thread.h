// A Worker on a thread and an event loop of its own.
#pragma once

#include <thread>

#include "proxy/net/event_loop.h"
#include "proxy/worker/worker.h"

namespace ketamux::server {

struct WorkerThread {
  WorkerThread(net::MemoryBudget& memory, routing::Board& board, stats::ProxyStats& stats)
      : worker(loop, memory, board, stats), thread([this] { loop.run(); }) {}
  ~WorkerThread() { stop(); }
  WorkerThread(const WorkerThread&) = delete;
  WorkerThread& operator=(const WorkerThread&) = delete;

  void stop() {
    loop.post([this] { loop.stop(); });
    if (thread.joinable()) thread.join();
  }

  net::EventLoop loop;
  worker::Worker worker;
  std::thread thread;
};

}  // namespace ketamux::server
