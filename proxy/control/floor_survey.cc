#include "proxy/control/floor_survey.h"

namespace ketamux::control {

base::Task<> FloorSurvey::run(const Monitors& monitors, std::optional<Occasion> occasion, Floors& floors) {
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

base::Task<> FloorSurvey::ask(Monitor& monitor, std::optional<Occasion> occasion, Floors& floors) {
  ++awaited_;
  const std::optional<freshness::Floor> floor = co_await monitor.read_floor(occasion);
  if (floor) floors[monitor.id()] = *floor;
  if (--awaited_ == 0) all_answered_.raise();
}

}  // namespace ketamux::control
