#include "proxy/control/pause.h"

namespace ketamux::control {

// A write of several steps can meet one stalled server after another.
std::chrono::milliseconds Pause::longest(const conf::Config& config) {
  return 2 * std::ranges::max_element(config.pools, {}, &conf::Pool::timeout)->timeout + std::chrono::seconds(5);
}

Pause::Pause(Pools& pools, Workers& workers, std::function<void(bool is_at_rest)> done)
    : pools_(pools),
      workers_(workers),
      done_(std::move(done)),
      deadline_(pools.loop().now() + longest(pools.config())),
      timer_(pools.loop().make_timer([this] { check(); })) {
  workers_.set_paused(pools_.context().is_paused = true);
  timer_->start({});
}

void Pause::check() {
  // A member's successor gets the view from the fleet, so it need not wait for the end of a bridge.
  const bool is_view_settled =
      pools_.context().view_is_adopted.is_raised() && (!pools_.view().bridge_to || pools_.config().fleet);
  const bool is_at_rest = workers_.come_to_rest() && is_view_settled;
  if (is_at_rest || pools_.loop().now() >= deadline_) return std::exchange(done_, nullptr)(is_at_rest);
  timer_->start(std::chrono::milliseconds(1));
}

}  // namespace ketamux::control
