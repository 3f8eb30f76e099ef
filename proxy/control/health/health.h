// Judges one server by its probes and its traffic. No I/O and no clock.
#pragma once

#include <algorithm>
#include <utility>

#include "conf/config.h"
#include "proxy/backend/failure.h"

namespace ketamux::control {

class Health {
 public:
  explicit Health(const conf::Health& settings) : settings_(settings) {}

  void reconfigure(const conf::Health& settings) { settings_ = settings; }

  // For one that an earlier process had ejected. Its first answer is enough.
  void begin_down() {
    up_ = false;
    successes_ = settings_.successes - 1;
  }

  // Without waiting for more failures.
  void eject() {
    if (std::exchange(up_, false) && ever_answered_) ++strikes_;
    successes_ = traffic_failures_ = 0;
  }

  [[nodiscard]] bool has_ever_answered() const { return ever_answered_; }
  [[nodiscard]] bool is_up() const { return up_; }
  // False for a server that was taken to be up at the start, and has only failed since.
  [[nodiscard]] bool is_credible() const { return ever_answered_ || !is_failing_probes_; }
  [[nodiscard]] bool is_failing_probes() const { return is_failing_probes_; }

  void probe_answered() {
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

  // `replies` counts all that the server has given to clients' requests so far.
  void probe_failed(const Fault& fault, uint64_t replies) {
    is_failing_probes_ = true;
    successes_ = 0;
    if (up_) count(fault, replies, probe_failures_);
  }

  void traffic_failed(const Fault& fault, uint64_t replies) {
    if (!up_) return;
    successes_ = 0;
    count(fault, replies, traffic_failures_);
  }

 private:
  static constexpr uint32_t kMostDoublings = 5;

  // One stall or reset hits the probe and every worker's connection. Only an attempt that began afterwards counts
  // again.
  void count(const Fault& fault, uint64_t replies, uint32_t& failures) {
    if (fault.began < last_incident_) return;
    last_incident_ = fault.ended;
    if (std::exchange(replies_at_failure_, replies) != replies) traffic_failures_ = 0;
    ++failures;
    if (probe_failures_ + traffic_failures_ >= settings_.failures) eject();
  }

  conf::Health settings_;
  bool up_ = true;
  bool ever_answered_ = false;
  bool is_failing_probes_ = false;
  uint64_t successes_ = 0;
  // Ejections that each came soon after the last return. Each doubles the answered probes that it takes to rejoin.
  uint32_t strikes_ = 0;
  // Two runs of failures, because each kind of success ends only its own: a server that answers probes and nothing
  // else must still be ejected.
  uint32_t probe_failures_ = 0;
  uint32_t traffic_failures_ = 0;
  uint64_t replies_at_failure_ = 0;
  std::chrono::steady_clock::time_point last_incident_;  // when it was noticed
};

}  // namespace ketamux::control
