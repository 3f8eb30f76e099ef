// A signal that is raised after a time.
#pragma once

#include "proxy/base/signal.h"
#include "proxy/net/loop.h"

namespace ketamux::net {

class Alarm : public base::Signal {
 public:
  explicit Alarm(Loop& loop) : Signal(loop), timer_(loop.make_timer([this] { raise(); })) {}
  Alarm(Loop& loop, Duration delay) : Alarm(loop) { set(delay); }

  void set(Duration delay) {
    lower();
    timer_->start(delay);
  }

 private:
  std::unique_ptr<Timer> timer_;
};

}  // namespace ketamux::net
