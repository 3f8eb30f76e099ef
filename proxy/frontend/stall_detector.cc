#include "proxy/frontend/stall_detector.h"

namespace ketamux::frontend {
namespace {

using namespace std::chrono_literals;

// Progress is to move a sixteenth of what it holds, and at least this.
constexpr uint64_t kProgressBytes = 16 << 10;
constexpr auto kLongestPeerStall = 2s;
// Longer, so that those who cause a shortage go before those who suffer it. It ends a wait of all for each other.
constexpr auto kLongestMemoryStall = 10s;
// While others do free memory, it is only a long queue.
constexpr auto kLongestMemoryWait = 60s;

}  // namespace

StallDetector::StallDetector(Context& context, std::function<void()> on_tick)
    : context_(context),
      timer_(context.thread.loop.make_timer([this, on_tick = std::move(on_tick)] {
        due_.reset();
        on_tick();
      })),
      shortages_(context.thread.memory.budget().shortages),
      releases_(context.thread.memory.budget().releases) {}

void StallDetector::note_progress(uint64_t bytes_moved) {
  bytes_moved_ = bytes_moved;
  since_ = last_release_ = context_.thread.loop.now();
}

bool StallDetector::update(Wait wait, uint64_t bytes_moved) {
  if (std::exchange(wait_, wait) != wait) {
    note_progress(bytes_moved);
    if (wait == Wait::memory) context_.counters.add(stats::Proxy::memory_waits);
  }
  if (wait == Wait::nothing) return due_.has_value();

  // Any thread may free the memory, so the waiting look for it, ever less often.
  const net::Time now = context_.thread.loop.now();
  const net::Duration delay = wait == Wait::memory ? std::clamp<net::Duration>((now - since_) / 4, 2ms, 200ms) : 500ms;
  if (!due_ || *due_ > now + delay) {
    if (wait == Wait::memory) ++context_.thread.memory.budget().shortages;
    due_ = now + delay;
    timer_->start(delay);
  }
  return true;
}

bool StallDetector::is_stalled(uint64_t bytes_moved, size_t bytes_held) {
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

}  // namespace ketamux::frontend
