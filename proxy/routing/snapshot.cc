#include "proxy/routing/snapshot.h"

#include <algorithm>

namespace ketamux::routing {

void SharedBackend::report(std::function<void(Listener&)> news) {
  control_.post([weak = weak_from_this(), news = std::move(news)] {
    const auto self = weak.lock();
    if (self && self->listener != nullptr) news(*self->listener);
  });
}

void Board::publish(std::shared_ptr<const Snapshot> snapshot) {
  const std::lock_guard lock(mutex_);
  newest_.swap(snapshot);
  version_ = newest_->version;
  for (const Member& worker : workers_) worker.wake();
}

bool Board::is_adopted_by_all() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(workers_, [&](const Member& worker) { return worker.version == newest_->version; });
}

size_t Board::join(std::function<void()> wake) {
  const std::lock_guard lock(mutex_);
  workers_.push_back({std::move(wake), 0});
  return workers_.size() - 1;
}

std::shared_ptr<const Snapshot> Board::newest() const {
  const std::lock_guard lock(mutex_);
  return newest_;
}

void Board::adopted(size_t worker, uint64_t version) {
  {
    const std::lock_guard lock(mutex_);
    workers_[worker].version = version;
  }
  on_adopted_();
}

}  // namespace ketamux::routing
