#include "proxy/stats/taps.h"

#include <utility>

namespace ketamux::stats {

Taps::Handle Taps::open(Filter filter) {
  const std::lock_guard lock(mutex_);
  const auto tap = taps_.insert(taps_.end(), {std::move(filter)});
  update();
  return tap;
}

Taps::Batch Taps::take(Handle tap) {
  const std::lock_guard lock(mutex_);
  return std::exchange(tap->batch, {});
}

void Taps::close(Handle tap) {
  const std::lock_guard lock(mutex_);
  taps_.erase(tap);
  update();
}

void Taps::set_slow_after(Duration wait) {
  const std::lock_guard lock(mutex_);
  slow_after_ = wait;
  update();
}

void Taps::update() {
  Duration least = slow_after_;
  for (const Tap& tap : taps_) least = std::min(least, tap.filter.slower_than);
  watch_after_ = least;
}

bool Taps::is_wanted(const Filter& filter, std::string_view key, std::string_view client, Duration wait) {
  if (wait < filter.slower_than || !key.starts_with(filter.prefix)) return false;
  std::string_view host = client.substr(0, client.rfind(':'));
  if (host.starts_with('[') && !filter.client.starts_with('[')) host = host.substr(1, host.size() - 2);
  return filter.client.empty() || filter.client == client || filter.client == host;
}

}  // namespace ketamux::stats
