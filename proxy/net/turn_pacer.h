// Makes a busy thread pause between its turns, so that each turn finds more to do. Being woken for every packet, and
// waking the peer for every reply, otherwise takes a third of such a thread's time.
//
// A turn then comes every eighth of the time that clients take from one send to the next, and at least every 150 µs.
// So a few clients that wait for each reply are never slowed, and nor are those of a thread with time to spare.
#pragma once

#include <sys/prctl.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "proxy/net/loop.h"

namespace ketamux::net {

class TurnPacer {
 public:
  // Call it before each turn. It uses `rhythm` up from time to time.
  void wait(ClientRhythm& rhythm) {
    if (rhythm.sends == 0 && period_ == Duration()) return;
    Time now = std::chrono::steady_clock::now();
    if (now - last_review_ >= kReviewInterval) review(std::exchange(rhythm, {}), now);
    if (last_turn_ + period_ - now >= kShortestPause) {
      now = last_turn_ + period_;
      std::this_thread::sleep_until(now);
    }
    last_turn_ = now;
  }

 private:
  static constexpr Duration kLongestPeriod = std::chrono::microseconds(150);
  static constexpr Duration kShortestPause = std::chrono::microseconds(20);  // less would cost more than it saves
  static constexpr Duration kReviewInterval = std::chrono::milliseconds(10);
  // Shares of the thread's time. The pauses themselves lower it.
  static constexpr double kBusyToBegin = 0.4;
  static constexpr double kBusyToGoOn = 0.2;

  [[gnu::noinline]] void review(const ClientRhythm& rhythm, Time now) {
    const Duration span = now - std::exchange(last_review_, now);
    const Duration busy_before = std::exchange(busy_at_review_, read_clock(CLOCK_THREAD_CPUTIME_ID));
    const bool was_pausing = std::exchange(period_, {}) != Duration();
    if (rhythm.sends == 0 || busy_at_review_ - busy_before < span * (was_pausing ? kBusyToGoOn : kBusyToBegin)) return;
    const Duration period = std::min(rhythm.gaps / rhythm.sends / 8, kLongestPeriod);
    if (period <= kShortestPause || period * rhythm.sends < span) return;  // it would gather less than one send
    period_ = period;
    if (!was_pausing) prctl(PR_SET_TIMERSLACK, 1000);  // nanoseconds; by default a sleep may be 50 µs longer
  }

  Duration period_{};  // 0 for no pauses
  Time last_turn_;
  Time last_review_;
  Duration busy_at_review_{};
};

}  // namespace ketamux::net
