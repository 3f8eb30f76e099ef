#include "proxy/routing/router.h"

#include <algorithm>
#include <map>

namespace ketamux::routing {

Router::Router(net::ThreadContext& thread, Board& board)
    : thread_(thread),
      board_(board),
      worker_(board.join([this] { thread_.loop.post([this] { refresh(); }); })),
      sweep_timer_(thread.loop.make_timer([this] { sweep(); })) {
  adopt(board_.newest());
}

void Router::adopt(std::shared_ptr<const Snapshot> snapshot) {
  snapshot_ = std::move(snapshot);
  std::map<const SharedBackend*, std::unique_ptr<Link>> known;
  for (auto& link : std::exchange(links_, {})) known[link->shared()] = std::move(link);
  for (const Snapshot::Backend& backend : snapshot_->backends) {
    auto found = known.extract(backend.shared.get());
    links_.push_back(found ? std::move(found.mapped())
                           : std::make_unique<Link>(thread_, worker_, backend.shared, static_cast<Rerouter&>(*this)));
    links_.back()->adopt(*snapshot_, links_.size() - 1);
  }
  for (auto& [shared, link] : known) {
    retired_.emplace_back(std::move(link))->retire();
    sweep_timer_->start({});
  }
  any_up_ = std::ranges::any_of(snapshot_->backends, &Snapshot::Backend::up);
  board_.adopted(worker_, snapshot_->version);
}

// From a timer, because a snapshot may be adopted from within a link's own callback.
void Router::sweep() {
  std::erase_if(retired_, [](const auto& link) { return link->is_idle(); });
  if (!retired_.empty()) sweep_timer_->start(std::chrono::milliseconds(50));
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

bool Router::is_stood_in_for(size_t backend) const { return !snapshot_->history.live()[backend] && any_up_; }

void Router::abort() {
  for (const auto& link : links_) link->abort();
  for (const auto& link : retired_) link->abort();
}

}  // namespace ketamux::routing
