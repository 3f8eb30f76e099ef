#include "proxy/control/health/health.h"

#include <algorithm>
#include <utility>

namespace ketamux::control {
namespace {

constexpr uint32_t kMostDoublings = 5;

}  // namespace

void Health::probe_answered() {
  ever_answered_ = true;
  is_failing_probes_ = false;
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

void Health::probe_failed(const Fault& fault, uint64_t replies) {
  is_failing_probes_ = true;
  successes_ = 0;
  if (up_) count(fault, replies, probe_failures_);
}

void Health::traffic_failed(const Fault& fault, uint64_t replies) {
  if (!up_) return;
  successes_ = 0;
  count(fault, replies, traffic_failures_);
}

// One stall or reset hits the probe and every worker's connection. Only an attempt that began afterwards counts again.
void Health::count(const Fault& fault, uint64_t replies, uint32_t& failures) {
  if (fault.began < last_incident_) return;
  last_incident_ = fault.ended;
  if (std::exchange(replies_at_failure_, replies) != replies) traffic_failures_ = 0;
  ++failures;
  if (probe_failures_ + traffic_failures_ < settings_.failures) return;
  up_ = false;
  if (ever_answered_) ++strikes_;
  traffic_failures_ = 0;
}

}  // namespace ketamux::control
