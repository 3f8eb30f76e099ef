// Reads the floors of many servers at once, ahead of a change of the ring.
#pragma once

#include "proxy/control/health/monitor.h"

namespace ketamux::control {

using Floors = std::unordered_map<pool::ServerId, freshness::Floor>;

class FloorSurvey {
 public:
  explicit FloorSurvey(net::ThreadContext& thread) : thread_(thread), all_answered_(thread.loop) {}

  // Adds a floor for each to `floors`. That of a server which does not answer soon has an unknown CAS.
  base::Task<> run(const Monitors& monitors, std::optional<Occasion> occasion, Floors& floors) {
    // Requests keep failing until the ring changes, so one silent server must not hold it up for long.
    net::Alarm deadline(thread_.loop, std::chrono::milliseconds(250));
    base::TaskGroup readings;
    for (const auto& monitor : monitors) {
      if (monitor->can_read_floor()) readings.start(ask(*monitor, occasion, floors));
    }
    all_answered_.lower();
    if (awaited_ != 0) co_await first_of(all_answered_, deadline);
    for (const auto& monitor : monitors) {
      if (!floors.contains(monitor->id())) floors[monitor->id()] = monitor->unknown_floor();
    }
  }

  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  base::Task<> ask(Monitor& monitor, std::optional<Occasion> occasion, Floors& floors) {
    ++awaited_;
    const std::optional<freshness::Floor> floor = co_await monitor.read_floor(occasion);
    if (floor) floors[monitor.id()] = *floor;
    if (--awaited_ == 0) all_answered_.raise();
  }

  net::ThreadContext& thread_;
  size_t awaited_ = 0;
  base::Signal all_answered_;
};

}  // namespace ketamux::control
