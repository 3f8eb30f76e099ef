#include "proxy/routing/router.h"

#include <algorithm>

namespace ketamux::routing {

Router::Router(net::ThreadContext& thread, Board& board)
    : thread_(thread), board_(board), worker_(board.join([this] { thread_.loop.post([this] { refresh(); }); })) {
  adopt(board_.newest());
}

void Router::adopt(std::shared_ptr<const Snapshot> snapshot) {
  snapshot_ = std::move(snapshot);
  for (size_t i = 0; i < snapshot_->backends.size(); ++i) {
    if (i == links_.size()) {
      links_.push_back(
          std::make_unique<Link>(thread_, worker_, snapshot_->backends[i].shared, static_cast<Rerouter&>(*this)));
    }
    links_[i]->adopt(*snapshot_, i);
  }
  any_up_ = std::ranges::any_of(snapshot_->backends, &Snapshot::Backend::up);
  board_.adopted(worker_, snapshot_->version);
}

std::optional<Failure> Router::route(Request& request) {
  const auto [owner, home, floor] = snapshot_->history.place(request.key());
  if (owner != home) links_[home]->missed(request);
  if (owner == ring::kNobody) return Failure::no_backend;
  return links_[owner]->send(request, floor);
}

void Router::reroute(Request& request) {
  if (const auto failure = route(request)) request.requester->on_failure(request, *failure);
}

std::optional<Failure> Router::route_flush(size_t backend, Request& request) {
  const auto failure = links_[backend]->send_flush(request);
  return any_up_ || config().pool.on_failure == conf::OnFailure::fail ? failure : Failure::no_backend;
}

bool Router::is_stood_in_for(size_t backend) const {
  return !snapshot_->backends[backend].up && any_up_ && config().pool.on_failure == conf::OnFailure::rehash;
}

void Router::abort() {
  for (const auto& link : links_) link->abort();
}

}  // namespace ketamux::routing
