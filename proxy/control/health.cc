#include "proxy/control/health.h"

#include <utility>

namespace ketamux::control {

void Health::probe_answered() {
  ever_answered_ = true;
  probe_failures_ = 0;
  if (!up_ && ++successes_ >= settings_.successes) up_ = true;
}

void Health::probe_failed() {
  successes_ = 0;
  ++probe_failures_;
  judge();
}

void Health::traffic_failed(uint64_t replies) {
  if (!up_) return;
  if (std::exchange(replies_at_failure_, replies) != replies) traffic_failures_ = 0;
  ++traffic_failures_;
  judge();
}

void Health::judge() {
  if (!up_ || probe_failures_ + traffic_failures_ < settings_.failures) return;
  up_ = false;
  successes_ = traffic_failures_ = 0;
}

}  // namespace ketamux::control
