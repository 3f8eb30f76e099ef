#include "proxy/routing/key_locks.h"

namespace ketamux::routing {

bool KeyLocks::lock(std::string_view key, Grant grant) {
  Waiter waiter{std::string(key), std::move(grant)};
  const std::lock_guard lock(mutex_);
  if (outside_.empty() && may_join(waiter.key)) return join(waiter);
  outside_.push_back(std::move(waiter));
  return false;
}

bool KeyLocks::join(Waiter& waiter) {
  const auto [entry, is_free] = held_.try_emplace(std::move(waiter.key));
  if (!is_free) entry->second.push_back(std::move(waiter.grant));
  return is_free;
}

void KeyLocks::unlock(std::string_view key) {
  const std::lock_guard lock(mutex_);
  const auto entry = held_.find(std::string(key));
  if (!entry->second.empty()) {
    entry->second.front()();
    return entry->second.pop_front();
  }
  held_.erase(entry);
  for (; !outside_.empty() && may_join(outside_.front().key); outside_.pop_front()) {
    if (join(outside_.front())) outside_.front().grant();
  }
}

}  // namespace ketamux::routing
