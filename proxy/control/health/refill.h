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
    until_ = now + std::max<net::Duration>(warm_up, kShortest);
  }

  // Nothing if no refill is under way.
  [[nodiscard]] std::optional<net::Time> since(net::Time now) const {
    return lost_since_ || now >= until_ ? lost_since_ : since_;
  }
  [[nodiscard]] net::Duration left(net::Time now) const { return std::max(until_, now) - now; }

 private:
  // Those who turn warm-up off still want their copies back.
  static constexpr std::chrono::minutes kShortest{5};

  std::optional<net::Time> lost_since_;
  net::Time since_;
  net::Time until_;
};

}  // namespace ketamux::control
