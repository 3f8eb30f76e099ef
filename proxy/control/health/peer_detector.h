// Finds out whether other proxies use a server. Each proxy now and then adds a large number of its own to one counter
// there, so a rise that is no multiple of that number is someone else's.
#pragma once

#include "proxy/base/task.h"
#include "proxy/control/health/control_connection.h"

namespace ketamux::control {

class PeerDetector {
 public:
  // `seed` is the process's.
  PeerDetector(ControlConnection& connection, uint64_t seed)
      : connection_(connection), step_(kLeastStep + seed % kLeastStep) {}

  // Does nothing if the last look was a moment ago.
  base::Task<> look();
  [[nodiscard]] bool has_seen_other_proxies(net::Time now) const { return now < other_proxies_until_; }
  [[nodiscard]] base::MemoryPool& memory() const { return connection_.thread().memory; }

 private:
  static constexpr uint64_t kLeastStep = 1 << 24;

  ControlConnection& connection_;
  uint64_t step_;
  std::optional<uint64_t> last_count_;
  net::Time next_look_;
  net::Time rise_remembered_until_;
  net::Time other_proxies_until_;
};

}  // namespace ketamux::control
