// Brings a process to rest, so that another can go on from its state: the workers take no more commands, and end what
// they have begun. The view goes on changing meanwhile, since a write may be waiting for that.
#pragma once

#include "proxy/control/pools.h"

namespace ketamux::control {

class Pause {
 public:
  class Workers {
   public:
    // Soon, on their own threads.
    virtual void set_paused(bool is_paused) = 0;
    // Asks each Worker::come_to_rest() once it has dealt with all that it was sent, and waits for the answers.
    virtual bool come_to_rest() = 0;

   protected:
    ~Workers() = default;
  };

  // A write of several steps can meet one stalled server after another.
  static std::chrono::milliseconds longest(const conf::Config& config) {
    return 2 * std::ranges::max_element(config.pools, {}, &conf::Pool::timeout)->timeout + std::chrono::seconds(5);
  }

  // `done` may destroy this. It gets false after longest(). With true, the state must be taken within the call: a later
  // turn of the control thread may give the workers more to do.
  Pause(Pools& pools, Workers& workers, std::function<void(bool is_at_rest)> done)
      : pools_(pools),
        workers_(workers),
        done_(std::move(done)),
        deadline_(pools.loop().now() + longest(pools.config())),
        timer_(pools.loop().make_timer([this] { check(); })) {
    workers_.set_paused(pools_.context().is_paused = true);
    timer_->start({});
  }

  ~Pause() { workers_.set_paused(pools_.context().is_paused = false); }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;

 private:
  void check() {
    const bool is_at_rest = workers_.come_to_rest() && pools_.context().view_is_adopted.is_raised();
    if (is_at_rest || pools_.loop().now() >= deadline_) return std::exchange(done_, nullptr)(is_at_rest);
    timer_->start(std::chrono::milliseconds(1));
  }

  Pools& pools_;
  Workers& workers_;
  std::function<void(bool)> done_;
  net::Time deadline_;
  std::unique_ptr<net::Timer> timer_;
};

}  // namespace ketamux::control
