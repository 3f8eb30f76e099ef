// The time in which a replica that may have lost items gets them back from the others, as they are read.
#pragma once

#include <optional>

#include "proxy/net/loop.h"

namespace ketamux::control {

class Refill {
 public:
  // The server may have restarted. Reads refill it meanwhile, since it may serve again before anyone can ask it.
  void note_lost_connection(net::Time now) { lost_since_ = lost_since_.value_or(now); }
  void note_same_process() { lost_since_.reset(); }
  // It has restarted, or has returned after missing writes.
  void begin(net::Time now, net::Duration warm_up) {
    since_ = std::exchange(lost_since_, std::nullopt).value_or(now);
    until_ = now + length(warm_up);
  }

  void resume(net::Time since, net::Duration warm_up) {
    lost_since_.reset();
    begin(since, warm_up);
  }

  // Nothing if no refill is under way.
  [[nodiscard]] std::optional<net::Time> since(net::Time now) const {
    return lost_since_ || now >= until_ ? lost_since_ : since_;
  }

  // Those who turn warm-up off still want their copies back.
  static net::Duration length(net::Duration warm_up) {
    return std::max<net::Duration>(warm_up, std::chrono::minutes(5));
  }

 private:
  std::optional<net::Time> lost_since_;
  net::Time since_;
  net::Time until_;
};

}  // namespace ketamux::control
