// Until when the workers may use a pool's backends. After that, other proxies may have changed the ring without this
// one. A permit that has run out is never extended: a later view brings another.
//
// The control thread writes it. Each connection reads it before every send and after every receive, so that not even a
// process that was frozen in between acts on an old view.
#pragma once

#include <atomic>

#include "proxy/net/loop.h"

namespace ketamux::backend {

class Permit {
 public:
  explicit Permit(bool follows_another = true) : follows_another_(follows_another) {}

  // Whether another process may have written to the backends just before it began.
  [[nodiscard]] bool follows_another() const { return follows_another_; }
  [[nodiscard]] bool holds(net::Loop& loop) const { return loop.boot_time() < end_.load(); }
  // Needs no clock, and is too hopeful after the machine has slept.
  [[nodiscard]] bool seems_to_hold(net::Time now) const { return now < end_unless_asleep_.load(); }

  // `end` is by Loop::boot_time().
  void set_end(net::Duration end, net::Loop& loop) {
    end_unless_asleep_ = loop.now() + (end - loop.boot_time());
    end_ = end;
  }

 private:
  bool follows_another_;
  std::atomic<net::Duration> end_{};
  std::atomic<net::Time> end_unless_asleep_{};
};

}  // namespace ketamux::backend
