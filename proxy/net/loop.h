// One thread's view of the world: the clock, timers, sockets and the mail of other threads.
//
// A turn has two halves. First handlers and coroutines read and queue; then everything that has output is flushed,
// once.
#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>
#include <functional>
#include <memory>
#include <vector>

#include "conf/polling.h"
#include "proxy/base/scheduler.h"
#include "proxy/net/endpoint.h"
#include "proxy/net/socket.h"

namespace ketamux::net {

using Time = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;

inline Duration read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Fires once for each start. Its callback may destroy it.
class Timer {
 public:
  virtual ~Timer() = default;
  virtual void start(Duration delay) = 0;
  virtual void stop() = 0;
};

// Something with output, on at most one of its loop's lists.
class Flusher : private base::ListNode {
 public:
  virtual ~Flusher() = default;

  // May destroy its own object.
  virtual void flush() = 0;

 private:
  friend class Loop;

  uint64_t gathering_since_ = 0;  // the tick, or 0
  bool due_ = false;
};

// What a thread's traffic has shown lately: see TurnPacer.
struct Traffic {
  // How much longer a backend took to answer than it does at best. A stall counts as merely slow.
  void note_queueing(Duration delay) {
    ++round_trips;
    queueing += std::min<Duration>(delay, std::chrono::milliseconds(8));
  }

  Duration::rep client_sends = 0;
  Duration::rep backend_requests = 0;
  Duration::rep backend_bytes = 0;  // received
  Duration::rep round_trips = 0;
  Duration queueing{};
  bool has_unread_input = false;  // a read of the last turn took all that it had room for
};

struct Dialed {
  std::unique_ptr<Socket> socket;
  int error = 0;
};

class Loop : public base::Scheduler {
 public:
  virtual ~Loop() = default;

  // The same throughout a turn.
  virtual Time now() = 0;
  // Read afresh, from a clock that also counts the time in which the machine slept. It has an origin of its own.
  virtual Duration boot_time() = 0;
  // What to add to a Time for the time since 1970. It never changes, so that stored times convert back exactly.
  virtual Duration calendar_offset() = 0;
  virtual std::unique_ptr<Timer> make_timer(std::function<void()> callback) = 0;
  // The socket takes no bytes until it is connected; a failure to connect comes from a read or write.
  virtual Dialed dial(const Endpoint& endpoint) = 0;
  // The only call that other threads may make. Tasks run in order, in a later turn.
  virtual void post(std::function<void()> task) = 0;

  void flush_later(Flusher& flusher) {
    if (flusher.due_) return;
    flusher.due_ = true;
    flusher.append_to(due_);
  }
  // From flush(): asks to let more output gather. If so, flush() is called again by the kernel's next tick, 1 to 4 ms
  // on, and the answer is then no.
  bool gather(Flusher& flusher);
  Traffic& traffic() { return traffic_; }
  void set_polling(conf::Polling polling) { polling_ = polling; }

 protected:
  [[nodiscard]] conf::Polling polling() const { return polling_; }
  void end_turn();
  // A subclass calls this while its timers still work.
  void drop_timers() { gather_timer_.reset(); }

 private:
  conf::Polling polling_ = conf::Polling::prompt;
  Traffic traffic_;
  base::ListNode due_;
  base::ListNode gathering_;
  std::unique_ptr<Timer> gather_timer_;
  uint64_t tick_ = 1;
  uint64_t timed_tick_ = 0;
  bool overdue_ = false;  // of the flusher that is being flushed
};

}  // namespace ketamux::net
