#include "proxy/net/turn_pacer.h"

#include <sys/prctl.h>

#include <algorithm>
#include <ctime>
#include <thread>

namespace ketamux::net {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestPeriod = 150us;
constexpr Duration kShortestPause = 20us;  // less would cost more than it saves
constexpr Duration kReviewInterval = 10ms;
// Shares of the thread's time. The pauses themselves lower it.
constexpr double kBusyToBegin = 0.4;
constexpr double kBusyToGoOn = 0.2;

Duration busy_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void TurnPacer::wait(ClientRhythm& rhythm) {
  if (rhythm.sends == 0 && period_ == Duration()) return;
  Time now = std::chrono::steady_clock::now();
  if (now - last_review_ >= kReviewInterval) review(std::exchange(rhythm, {}), now);
  if (last_turn_ + period_ - now >= kShortestPause) {
    now = last_turn_ + period_;
    std::this_thread::sleep_until(now);
  }
  last_turn_ = now;
}

void TurnPacer::review(const ClientRhythm& rhythm, Time now) {
  const Duration span = now - std::exchange(last_review_, now);
  const Duration busy_before = std::exchange(busy_at_review_, busy_time());
  const bool was_pausing = std::exchange(period_, {}) != Duration();
  if (rhythm.sends == 0 || busy_at_review_ - busy_before < span * (was_pausing ? kBusyToGoOn : kBusyToBegin)) return;
  const Duration period = std::min(rhythm.gaps / rhythm.sends / 8, kLongestPeriod);
  if (period <= kShortestPause || period * rhythm.sends < span) return;  // it would gather less than one send
  period_ = period;
  if (!was_pausing) prctl(PR_SET_TIMERSLACK, 1000);  // nanoseconds; by default a sleep may be 50 µs longer
}

}  // namespace ketamux::net
