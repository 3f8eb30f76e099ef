// What one client has done in all, and lately.
#pragma once

#include "proxy/net/loop.h"

namespace ketamux::frontend {

class RateMeter {
 public:
  struct Totals {
    net::Time time;
    uint64_t requests = 0;
    uint64_t bytes = 0;
  };
  struct Rates {
    double requests;
    double bytes;
  };

  explicit RateMeter(net::Time now) : began_(now), earlier_{now}, later_{now} {}

  // Call it before the client's next input is counted.
  void mark(const Totals& now) {
    if (now.time - later_.time < kWindow) return;
    earlier_ = now.time - later_.time < 2 * kWindow ? later_ : now;
    later_ = now;
  }
  // Over the last 5 to 10 seconds.
  [[nodiscard]] Rates rates(const Totals& now) const {
    if (now.time - later_.time >= 2 * kWindow) return {0, 0};
    const Totals& then = now.time - later_.time < kWindow ? earlier_ : later_;
    const double seconds = std::max(std::chrono::duration<double>(now.time - then.time).count(), 1.0);
    return {static_cast<double>(now.requests - then.requests) / seconds,
            static_cast<double>(now.bytes - then.bytes) / seconds};
  }
  [[nodiscard]] net::Time began() const { return began_; }

 private:
  static constexpr std::chrono::seconds kWindow{5};

  net::Time began_;
  Totals earlier_;
  Totals later_;
};

}  // namespace ketamux::frontend
