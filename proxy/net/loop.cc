#include "proxy/net/loop.h"

#include <utility>

namespace ketamux::net {

bool Loop::gather(Flusher& flusher) {
  if (overdue_ || flusher.due_) return false;
  flusher.gathering_since_ = tick_;
  flusher.link_before(gathering_);
  if (std::exchange(timed_tick_, tick_) == tick_) return true;
  if (!gather_timer_) {
    gather_timer_ = make_timer([this] {
      ++tick_;
      while (gathering_.next_ != &gathering_) flush_later(*gathering_.next_);
    });
  }
  gather_timer_->start(std::chrono::milliseconds(1));
  return true;
}

void Loop::end_turn() {
  while (due_.next_ != &due_) {
    Flusher& flusher = *due_.next_;
    flusher.unlink();
    flusher.due_ = false;
    const uint64_t since = std::exchange(flusher.gathering_since_, 0);
    overdue_ = since != 0 && since != tick_;
    flusher.flush();
  }
}

}  // namespace ketamux::net
