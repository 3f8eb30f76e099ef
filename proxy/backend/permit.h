// Until when a member of a fleet may use the backends. After that, the others may have changed the ring without it.
//
// The control thread writes it. Each connection reads it before every send and after every receive, so that not even a
// process that was frozen in between acts on an old view.
#pragma once

#include <atomic>

#include "proxy/net/loop.h"

namespace ketamux::backend {

// The times are those of Loop::boot_time().
struct Permit {
  [[nodiscard]] bool holds(net::Loop& loop) const { return loop.boot_time() < serves_until.load(); }
  [[nodiscard]] bool has_lease(net::Loop& loop) const { return loop.boot_time() < leased_until.load(); }

  std::atomic<net::Duration> serves_until{};
  std::atomic<net::Duration> leased_until{};
};

}  // namespace ketamux::backend
