// Reads the floors of many servers at once, ahead of a change of the ring.
#pragma once

#include "proxy/control/health/monitor.h"

namespace ketamux::control {

using Floors = std::unordered_map<pool::ServerId, freshness::Floor>;

class FloorSurvey {
 public:
  explicit FloorSurvey(net::ThreadContext& thread) : thread_(thread), all_answered_(thread.loop) {}

  // Adds a floor for each to `floors`. That of a server which does not answer soon has an unknown CAS.
  base::Task<> run(const Monitors& monitors, std::optional<Occasion> occasion, Floors& floors);
  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  base::Task<> ask(Monitor& monitor, std::optional<Occasion> occasion, Floors& floors);

  net::ThreadContext& thread_;
  size_t awaited_ = 0;
  base::Signal all_answered_;
};

}  // namespace ketamux::control
