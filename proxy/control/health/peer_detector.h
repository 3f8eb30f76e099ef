// Finds out whether other proxies use a server. Each proxy now and then adds a large number of its own to one counter
// there, so a rise that is no multiple of that number is someone else's.
#pragma once

#include "proxy/base/task.h"
#include "proxy/control/health/control_connection.h"
#include "proxy/protocol/own_keys.h"

namespace ketamux::control {

class PeerDetector {
 public:
  // `seed` is the process's.
  PeerDetector(ControlConnection& connection, uint64_t seed)
      : connection_(connection), step_(kLeastStep + seed % kLeastStep) {}

  // Does nothing if the last look was a moment ago.
  base::Task<> look() {
    net::Loop& loop = connection_.thread().loop;
    if (loop.now() < next_look_) co_return;
    const net::Duration pause = loop.now() - next_look_ + kShortestPause;
    next_look_ = loop.now() + kShortestPause;
    const backend::Call sum = connection_.call(protocol::increment_command, protocol::kPresenceKey, step_);
    co_await sum.wait();
    if (!sum->is_accepted()) co_return;
    const std::optional<uint64_t> count = protocol::parse_digits(sum->reply.line);
    const std::optional<uint64_t> before = std::exchange(last_count_, count.value_or(0));
    if (!count) {
      // With room for any count, so that memcached need not replace the item as it grows.
      connection_.store(protocol::kPresenceKey, {.verb = protocol::Verb::add, .exptime = kPresenceSeconds},
                        "0" + std::string(19, ' '));
    } else if (before && *count > *before && (*count - *before) % step_ != 0) {
      // One rise alone may be a late step of the process before this one.
      const net::Time until = loop.now() + kRemembered + 2 * std::min<net::Duration>(pause, std::chrono::hours(24));
      if (loop.now() < std::exchange(rise_remembered_until_, until)) other_proxies_until_ = until;
    }
  }

  [[nodiscard]] bool has_seen_other_proxies(net::Time now) const { return now < other_proxies_until_; }
  [[nodiscard]] base::MemoryPool& memory() const { return connection_.thread().memory; }

 private:
  static constexpr int32_t kPresenceSeconds = 300;
  static constexpr std::chrono::milliseconds kShortestPause{200};
  // Long enough to span another proxy's restart.
  static constexpr std::chrono::seconds kRemembered{30};
  static constexpr uint64_t kLeastStep = 1 << 24;

  ControlConnection& connection_;
  uint64_t step_;
  std::optional<uint64_t> last_count_;
  net::Time next_look_;
  net::Time rise_remembered_until_;
  net::Time other_proxies_until_;
};

}  // namespace ketamux::control
