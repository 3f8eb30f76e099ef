#include "proxy/net/turn_pacer.h"

#include <sys/prctl.h>

#include <thread>
#include <utility>

namespace ketamux::net {
namespace {

constexpr Duration kLongestPeriod = std::chrono::milliseconds(1);
constexpr Duration kShortestPause = std::chrono::microseconds(20);  // less would cost more than it saves
constexpr Duration kReviewInterval = std::chrono::milliseconds(10);
// What a period must gather. Lighter traffic seldom has two requests for one backend, and would only be delayed.
constexpr int kLeastClientSends = 2;
constexpr int kLeastRequests = 8;
constexpr int kBytesOfARequest = 16 << 10;  // a large reply counts as several, since each piece can wake the thread
// Shares of the thread's time. The pauses themselves lower it.
constexpr double kBusyToBegin = 0.4;
constexpr double kBusyToGoOn = 0.2;

}  // namespace

// A pause lengthens the round trips that it is judged by. But it is only a part of them, so it dies out by itself.
Duration TurnPacer::period_for(const Traffic& traffic, Duration span, Duration busy, bool was_pausing) {
  if (traffic.round_trips == 0 || busy < span * (was_pausing ? kBusyToGoOn : kBusyToBegin)) return {};
  const Duration period = std::min(traffic.queueing / traffic.round_trips * 3 / 4, kLongestPeriod);
  const Duration::rep requests = traffic.backend_requests + traffic.backend_bytes / kBytesOfARequest;
  const bool gathers =
      period * traffic.client_sends >= span * kLeastClientSends && period * requests >= span * kLeastRequests;
  return period > kShortestPause && gathers ? period : Duration();
}

void TurnPacer::pace(Traffic& traffic) {
  const bool is_behind = std::exchange(traffic.has_unread_input, false);
  Time now = std::chrono::steady_clock::now();
  if (now - last_review_ >= kReviewInterval) review(std::exchange(traffic, {}), now);
  if (!is_behind && last_turn_ + period_ - now >= kShortestPause) {
    now = last_turn_ + period_;
    std::this_thread::sleep_until(now);
  }
  last_turn_ = now;
}

void TurnPacer::review(const Traffic& traffic, Time now) {
  const Duration span = now - std::exchange(last_review_, now);
  const Duration busy_before = std::exchange(busy_at_review_, read_clock(CLOCK_THREAD_CPUTIME_ID));
  const bool was_pausing = period_ != Duration();
  period_ = period_for(traffic, span, busy_at_review_ - busy_before, was_pausing);
  // In nanoseconds. By default a sleep may be 50 µs longer.
  if (!was_pausing && period_ != Duration()) prctl(PR_SET_TIMERSLACK, 1000);
}

}  // namespace ketamux::net
