// The servers that have left a pool, or whose pool is gone, for as long as a worker still has to do with them.
//
// One that is added again, to any pool, may still run writes from before, which would land above its new floor.
#pragma once

#include <algorithm>
#include <list>

#include "proxy/control/monitor.h"

namespace ketamux::control {

class RemovedServers {
 public:
  void add(const Monitor& monitor) {
    if (const auto endpoint = monitor.locator().endpoint()) removed_.push_back({*endpoint, monitor.shared()});
  }

  // Whether such writes may yet reach this monitor's server.
  [[nodiscard]] bool may_still_write_to(const Monitor& monitor) {
    std::erase_if(removed_, [](const Removed& each) { return each.backend.expired(); });
    return std::ranges::any_of(removed_, [&](const Removed& each) {
      const auto old = each.backend.lock();
      return old && old != monitor.shared() && each.endpoint == monitor.locator().endpoint() &&
             old->journal.summary().has_doubts;
    });
  }

 private:
  struct Removed {
    net::Endpoint endpoint;
    std::weak_ptr<routing::SharedBackend> backend;
  };

  std::list<Removed> removed_;
};

}  // namespace ketamux::control
