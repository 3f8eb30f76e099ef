#include "proxy/client/stall_watch.h"

namespace ketamux::client {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kProgressBytes = 16 << 10;
constexpr auto kPatienceWithPeer = 2s;
// Longer, so that those who cause a shortage go before those who suffer it. It ends a wait of all for each other.
constexpr auto kPatienceForMemory = 10s;

}  // namespace

StallWatch::StallWatch(Context& context, std::function<void()> on_tick)
    : context_(context),
      timer_(context.thread.loop.make_timer([this, on_tick = std::move(on_tick)] {
        due_.reset();
        on_tick();
      })),
      shortages_(context.thread.memory.budget().shortages) {}

void StallWatch::note_progress(uint64_t bytes_moved) {
  bytes_moved_ = bytes_moved;
  since_ = context_.thread.loop.now();
}

bool StallWatch::update(Wait wait, uint64_t bytes_moved) {
  if (std::exchange(wait_, wait) != wait) note_progress(bytes_moved);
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

bool StallWatch::is_stalled(uint64_t bytes_moved, size_t bytes_held) {
  if (wait_ == Wait::nothing || bytes_moved - bytes_moved_ >= kProgressBytes) note_progress(bytes_moved);
  const base::MemoryPool& pool = context_.thread.memory;
  const size_t shortages = pool.budget().shortages;
  const bool is_short = std::exchange(shortages_, shortages) != shortages || pool.free() < pool.budget().limit / 4;
  const size_t fair_share = pool.budget().limit / 8 / std::max<size_t>(context_.stats.clients, 1);
  const auto patience = wait_ == Wait::memory ? kPatienceForMemory : kPatienceWithPeer;
  return is_short && bytes_held > fair_share && context_.thread.loop.now() - since_ >= patience;
}

}  // namespace ketamux::client
