#include "proxy/control/health.h"

#include <algorithm>
#include <utility>

namespace ketamux::control {
namespace {

constexpr uint32_t kMostDoublings = 5;

}  // namespace

void Health::probe_answered() {
  ever_answered_ = true;
  probe_failures_ = 0;
  const uint64_t usual = settings_.successes;
  ++successes_;
  if (up_) {
    if (successes_ >= usual << kMostDoublings) strikes_ = 0;
  } else if (successes_ >= usual << std::min(std::max(strikes_, 1U) - 1, kMostDoublings)) {
    up_ = true;
    successes_ = 0;
  }
}

void Health::probe_failed(uint64_t replies) {
  note_replies(replies);
  successes_ = strikes_ = 0;
  ++probe_failures_;
  judge();
}

void Health::traffic_failed(uint64_t replies) {
  if (!up_) return;
  note_replies(replies);
  successes_ = 0;
  ++traffic_failures_;
  judge();
}

void Health::note_replies(uint64_t replies) {
  if (std::exchange(replies_at_failure_, replies) != replies) traffic_failures_ = 0;
}

void Health::judge() {
  if (!up_ || probe_failures_ + traffic_failures_ < settings_.failures) return;
  up_ = false;
  if (probe_failures_ == 0) ++strikes_;
  successes_ = traffic_failures_ = 0;
}

}  // namespace ketamux::control
