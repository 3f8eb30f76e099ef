#include "proxy/pool/view/snapshot.h"

namespace ketamux::pool {

void SnapshotChannel::publish(std::shared_ptr<const Snapshot> snapshot) {
  assert(is_adopted_by_all());
  {
    const std::lock_guard lock(mutex_);
    awaited_ = workers_;
    newest_.swap(snapshot);
  }
  wake_all();
}

size_t SnapshotChannel::join(std::function<void()> wake) {
  const std::lock_guard lock(mutex_);
  wakers_.push_back(std::move(wake));
  return wakers_.size() - 1;
}

std::shared_ptr<const Snapshot> SnapshotChannel::newest() const {
  const std::lock_guard lock(mutex_);
  return newest_;
}

void SnapshotChannel::adopted(uint64_t view_number) {
  {
    const std::lock_guard lock(mutex_);
    if (--awaited_ != 0) return;
    adopted_view_ = view_number;
  }
  wake_all();
  on_adopted_();
}

void SnapshotChannel::wake_all() {
  ++news_;
  const std::lock_guard lock(mutex_);
  for (const auto& wake : wakers_) wake();
}

}  // namespace ketamux::pool
