// Judges one backend by its probes and its traffic. No I/O and no clock.
#pragma once

#include "conf/config.h"

namespace ketamux::control {

class Health {
 public:
  explicit Health(const conf::Health& settings) : settings_(settings) {}

  void reconfigure(const conf::Health& settings) { settings_ = settings; }

  [[nodiscard]] bool is_up() const { return up_; }
  // False for a backend that was taken to be up at the start, and has only failed since.
  [[nodiscard]] bool is_credible() const { return ever_answered_ || probe_failures_ == 0; }
  [[nodiscard]] bool is_failing_probes() const { return probe_failures_ != 0; }

  void probe_answered();
  // `replies` counts all that the backend has given to clients' requests so far.
  void probe_failed(uint64_t replies);
  void traffic_failed(uint64_t replies);

 private:
  void note_replies(uint64_t replies);
  void judge();

  conf::Health settings_;
  bool up_ = true;
  bool ever_answered_ = false;
  uint64_t successes_ = 0;
  // Ejections in a row that probes knew nothing of. Each doubles the answered probes that it takes to rejoin.
  uint32_t strikes_ = 0;
  // Two runs of failures, because each kind of success ends only its own: a backend that answers probes and nothing
  // else must still be ejected.
  uint32_t probe_failures_ = 0;
  uint32_t traffic_failures_ = 0;
  uint64_t replies_at_failure_ = 0;
};

}  // namespace ketamux::control
