#include "proxy/net/loop.h"

#include <utility>

namespace ketamux::net {

bool Loop::gather(Flusher& flusher) {
  if (overdue_ || flusher.due_) return false;
  flusher.gathering_since_ = tick_;
  flusher.append_to(gathering_);
  if (std::exchange(timed_tick_, tick_) == tick_) return true;
  if (!gather_timer_) {
    gather_timer_ = make_timer([this] {
      ++tick_;
      while (!gathering_.is_alone()) flush_later(static_cast<Flusher&>(gathering_.next()));
    });
  }
  gather_timer_->start(std::chrono::milliseconds(1));
  return true;
}

void Loop::end_turn() {
  for (resume_ready(); !due_.is_alone(); resume_ready()) {
    auto& flusher = static_cast<Flusher&>(due_.next());
    flusher.unlink();
    flusher.due_ = false;
    const uint64_t since = std::exchange(flusher.gathering_since_, 0);
    overdue_ = since != 0 && since != tick_;
    flusher.flush();
  }
}

}  // namespace ketamux::net
