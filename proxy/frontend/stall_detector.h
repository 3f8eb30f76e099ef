// Finds a client that holds memory which others need, and gets nowhere with it.
#pragma once

#include "proxy/frontend/context.h"

namespace ketamux::frontend {

class StallDetector {
 public:
  // What holds the client up. A backend is not among them: the timeout sees to that.
  enum class Wait : uint8_t { nothing, peer, memory };

  // `on_tick` should try again, and then ask is_stalled().
  [[gnu::noinline]] StallDetector(Context& context, std::function<void()> on_tick)
      : context_(context),
        timer_(context.thread.loop.make_timer([this, on_tick = std::move(on_tick)] {
          due_.reset();
          on_tick();
        })),
        shortages_(context.thread.memory.budget().shortages),
        releases_(context.thread.memory.budget().releases) {}

  // False when it has nothing left to do. `bytes_moved` counts all that the client has read and written.
  [[gnu::noinline]] bool update(Wait wait, uint64_t bytes_moved) {
    using namespace std::chrono_literals;
    if (std::exchange(wait_, wait) != wait) {
      note_progress(bytes_moved);
      if (wait == Wait::memory) context_.counters.add(stats::Proxy::memory_waits);
    }
    if (wait == Wait::nothing) return due_.has_value();

    // Any thread may free the memory, so the waiting look for it, ever less often.
    const net::Time now = context_.thread.loop.now();
    const net::Duration delay =
        wait == Wait::memory ? std::clamp<net::Duration>((now - since_) / 4, 2ms, 200ms) : 500ms;
    if (!due_ || *due_ > now + delay) {
      if (wait == Wait::memory) ++context_.thread.memory.budget().shortages;
      due_ = now + delay;
      timer_->start(delay);
    }
    return true;
  }

  bool is_stalled(uint64_t bytes_moved, size_t bytes_held) {
    if (wait_ == Wait::nothing || bytes_moved - bytes_moved_ >= std::max(kProgressBytes, bytes_held / 16))
      note_progress(bytes_moved);
    const base::MemoryPool& pool = context_.thread.memory;
    const size_t shortages = pool.budget().shortages;
    const bool is_short = std::exchange(shortages_, shortages) != shortages || pool.free() < pool.budget().limit / 4;
    const size_t fair_share = pool.budget().limit / 8 / std::max<size_t>(context_.stats.clients, 1);
    const bool holds_too_much = is_short && bytes_held > fair_share;
    const net::Time now = context_.thread.loop.now();
    if (wait_ != Wait::memory) return holds_too_much && now - since_ >= kLongestPeerStall;

    const size_t releases = pool.budget().releases;
    if (std::exchange(releases_, releases) != releases) last_release_ = now;
    return (holds_too_much && now - last_release_ >= kLongestMemoryStall) || now - since_ >= kLongestMemoryWait;
  }

  [[nodiscard]] bool waits_for_memory() const { return wait_ == Wait::memory; }

 private:
  // Progress is to move a sixteenth of what it holds, and at least this.
  static constexpr uint64_t kProgressBytes = 16 << 10;
  static constexpr std::chrono::seconds kLongestPeerStall{2};
  // Longer, so that those who cause a shortage go before those who suffer it. It ends a wait of all for each other.
  static constexpr std::chrono::seconds kLongestMemoryStall{10};
  // While others do free memory, it is only a long queue.
  static constexpr std::chrono::seconds kLongestMemoryWait{60};

  void note_progress(uint64_t bytes_moved) {
    bytes_moved_ = bytes_moved;
    since_ = last_release_ = context_.thread.loop.now();
  }

  Context& context_;
  std::unique_ptr<net::Timer> timer_;
  std::optional<net::Time> due_;
  Wait wait_ = Wait::nothing;
  net::Time since_;
  uint64_t bytes_moved_ = 0;
  size_t shortages_;
  size_t releases_;
  net::Time last_release_;  // of memory, by anyone
};

}  // namespace ketamux::frontend
