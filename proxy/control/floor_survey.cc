#include "proxy/control/floor_survey.h"

namespace ketamux::control {

FloorSurvey::FloorSurvey(net::Loop& loop, std::span<const std::shared_ptr<Monitor>> monitors,
                         std::function<void()> on_done)
    : tally_(std::make_shared<Tally>(
          Tally{std::vector(monitors.size(), freshness::kUnknownFloor), 0, std::move(on_done)})),
      deadline_(loop.make_timer([this] {
        tally_->awaited = 0;
        tally_->on_done();
      })) {
  // Requests keep failing until the ring changes, so one silent backend must not hold it up for long.
  deadline_->start(std::chrono::milliseconds(250));
  for (size_t i = 0; i < monitors.size(); ++i) {
    if (!monitors[i]->health().is_up() || monitors[i]->health().is_failing_probes()) continue;
    ++tally_->awaited;
    monitors[i]->line().read_floor([i, weak = std::weak_ptr(tally_)](std::optional<freshness::Floor> floor) {
      const auto tally = weak.lock();
      if (!tally || tally->awaited == 0) return;
      tally->floors[i] = floor.value_or(freshness::kUnknownFloor);
      if (--tally->awaited == 0) tally->on_done();
    });
  }
}

}  // namespace ketamux::control
