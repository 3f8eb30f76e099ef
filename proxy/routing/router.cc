#include "proxy/routing/router.h"

namespace ketamux::routing {

Router::Router(net::ThreadContext& thread, size_t worker, const Board& board, FaultHandler on_fault)
    : thread_(thread), worker_(worker), board_(board), on_fault_(std::move(on_fault)) {
  adopt(board_.newest());
}

void Router::adopt(std::shared_ptr<const Snapshot> snapshot) {
  snapshot_ = std::move(snapshot);
  for (size_t i = 0; i < snapshot_->backends.size(); ++i) {
    const Snapshot::Backend& backend = snapshot_->backends[i];
    if (i == connections_.size()) {
      connections_.push_back(std::make_unique<backend::Connection>(
          thread_, backend.shared->counters.of(worker_), [this, i](const Fault& fault) { on_fault_(i, fault); }));
    }
    connections_[i]->configure({backend.endpoint, config().pool.timeout, config().limits.value_size});
  }
}

std::optional<Failure> Router::route(Request& request) {
  return route_to(snapshot_->ring.owner(request.key()), request);
}

std::optional<Failure> Router::route_to(size_t backend, Request& request) {
  if (backend == ring::kNobody) return Failure::no_backend;
  if (!snapshot_->backends[backend].up) return Failure::backend_down;
  backend::Connection& connection = *connections_[backend];
  // The rest of a long multi-get or pipeline fails with its first part, and does not wait out the timeout again.
  if (connection.timed_out_since(request.arrived)) return Failure::timeout;
  connection.submit(request);
  return std::nullopt;
}

std::vector<size_t> Router::flush_targets() const {
  std::vector<size_t> targets;
  for (size_t i = 0; i < snapshot_->backends.size(); ++i) {
    if (snapshot_->backends[i].up || config().pool.on_failure == conf::OnFailure::fail) targets.push_back(i);
  }
  if (targets.empty()) targets.push_back(ring::kNobody);
  return targets;
}

void Router::abort() {
  for (const auto& connection : connections_) connection->abort(Failure::backend_down);
}

}  // namespace ketamux::routing
