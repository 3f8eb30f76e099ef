// Reads the floors of many backends at once, ahead of a change of the ring.
#pragma once

#include <span>

#include "proxy/control/monitor.h"

namespace ketamux::control {

class FloorSurvey {
 public:
  // `on_done` is called when all have answered, or after a short time. The rest then have unknown floors.
  FloorSurvey(net::Loop& loop, std::span<const std::shared_ptr<Monitor>> monitors, std::function<void()> on_done);

  [[nodiscard]] bool is_done() const { return tally_->awaited == 0; }
  [[nodiscard]] const std::vector<freshness::Floor>& floors() const { return tally_->floors; }

 private:
  // Late replies find it gone.
  struct Tally {
    std::vector<freshness::Floor> floors;
    size_t awaited = 0;
    std::function<void()> on_done;
  };

  std::shared_ptr<Tally> tally_;
  std::unique_ptr<net::Timer> deadline_;
};

}  // namespace ketamux::control
