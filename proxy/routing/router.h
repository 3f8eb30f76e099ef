// Decides where each request of one worker goes, and holds that worker's backend connections.
#pragma once

#include "proxy/backend/connection.h"
#include "proxy/routing/snapshot.h"

namespace ketamux::routing {

class Router {
 public:
  // Called on the worker's thread.
  using FaultHandler = std::function<void(size_t backend, const Fault&)>;

  Router(net::ThreadContext& thread, size_t worker, const Board& board, FaultHandler on_fault);

  // Takes up the newest snapshot. Call it after receiving commands and before routing them.
  void refresh() {
    if (!board_.is_newest(snapshot_.get())) adopt(board_.newest());
  }
  [[nodiscard]] const conf::Config& config() const { return *snapshot_->config; }

  // Each returns a failure if no backend took the request. Otherwise the requester hears of it later.
  [[nodiscard]] std::optional<Failure> route(Request& request);
  [[nodiscard]] std::optional<Failure> route_to(size_t backend, Request& request);

  // The backends that a flush_all goes to.
  [[nodiscard]] std::vector<size_t> flush_targets() const;

  // Fails every request, so that their owners can be destroyed.
  void abort();

 private:
  void adopt(std::shared_ptr<const Snapshot> snapshot);

  net::ThreadContext& thread_;
  size_t worker_;
  const Board& board_;
  FaultHandler on_fault_;
  std::shared_ptr<const Snapshot> snapshot_;
  std::vector<std::unique_ptr<backend::Connection>> connections_;
};

}  // namespace ketamux::routing
