// Decides where each request of one worker goes.
#pragma once

#include "proxy/routing/link.h"

namespace ketamux::routing {

class Router final : private Link::Rerouter {
 public:
  Router(net::ThreadContext& thread, Board& board);

  // Call it after receiving commands and before routing them.
  uint64_t refresh() override {
    if (board_.version() != snapshot_->version) adopt(board_.newest());
    return snapshot_->version;
  }
  [[nodiscard]] size_t worker() const { return worker_; }
  [[nodiscard]] const conf::Config& config() const { return *snapshot_->config; }

  // Each returns a failure if no backend took the request. Otherwise the requester hears of it later.
  [[nodiscard]] std::optional<Failure> route(Request& request);
  [[nodiscard]] std::optional<Failure> route_flush(size_t backend, Request& request);

  [[nodiscard]] size_t backends() const { return links_.size(); }
  // Whether the backend's keys are all served by others, so that a flush_all is done without it.
  [[nodiscard]] bool is_stood_in_for(size_t backend) const;

  // Fails every request, so that their owners can be destroyed.
  void abort();

 private:
  void adopt(std::shared_ptr<const Snapshot> snapshot);
  void sweep();
  void reroute(Request& request) override;

  net::ThreadContext& thread_;
  Board& board_;
  size_t worker_;
  std::shared_ptr<const Snapshot> snapshot_;
  std::vector<std::unique_ptr<Link>> links_;
  std::vector<std::unique_ptr<Link>> retired_;
  std::unique_ptr<net::Timer> sweep_timer_;
  bool any_up_ = true;
};

}  // namespace ketamux::routing
