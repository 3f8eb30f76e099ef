// The full rings that exist in this process, so that an equal one shares their memory and need not be built.
#pragma once

#include <list>
#include <mutex>

#include "ring/distribution.h"
#include "ring/settings.h"

namespace ketamux::ring {

// Any thread may call it. It keeps nothing alive.
class FullRings {
 public:
  using Members = std::shared_ptr<const std::vector<Member>>;
  using Shared = std::shared_ptr<const Distribution>;

  static FullRings& of_process() {
    static FullRings& rings = *new FullRings;  // other threads may use it while the process exits
    return rings;
  }

  // Null if there is none.
  Shared find(const Settings& settings, const std::vector<Member>& members) {
    const std::lock_guard lock(mutex_);
    std::erase_if(known_, [](const Known& each) { return each.distribution.expired() || each.members.expired(); });
    for (const Known& each : known_) {
      const Members theirs = each.settings == settings ? each.members.lock() : nullptr;
      if (theirs && *theirs == members) return each.distribution.lock();
    }
    return nullptr;
  }

  void add(const Settings& settings, const Members& members, const Shared& distribution) {
    const std::lock_guard lock(mutex_);
    known_.push_back({settings, members, distribution});
  }

 private:
  struct Known {
    Settings settings;
    Members::weak_type members;
    Shared::weak_type distribution;
  };

  std::mutex mutex_;
  std::list<Known> known_;
};

}  // namespace ketamux::ring
