// The real Loop, on libevent.
#pragma once

#include <mutex>

#include "proxy/net/descriptor.h"
#include "proxy/net/event.h"
#include "proxy/net/turn_pacer.h"

namespace ketamux::net {

class EventLoop final : public Loop {
 public:
  EventLoop();
  ~EventLoop() override { drop_timers(); }

  Time now() override;
  Duration boot_time() override { return read_clock(CLOCK_BOOTTIME); }
  Duration calendar_offset() override;
  std::unique_ptr<Timer> make_timer(std::function<void()> callback) override;
  Dialed dial(const Endpoint& endpoint) override;
  void post(std::function<void()> task) override;

  std::unique_ptr<Socket> adopt(Descriptor connected);
  // After the thread has blocked within a turn. Else the timers that it starts next would count from before that.
  void read_time_anew();
  void run();
  // From this loop's own thread: run() returns after this turn, and may be called again.
  void stop() { running_ = false; }
  event_base* base() { return base_.get(); }

 private:
  void take_turn(int flags);
  void spin();
  void run_posted();

  std::unique_ptr<event_base, FreeWith<event_base_free>> base_;
  Descriptor wake_up_;
  Event wake_up_event_;
  std::mutex posted_mutex_;
  std::vector<std::function<void()>> posted_;
  std::optional<Time> now_;
  TurnPacer pacer_;
  bool running_ = true;
};

}  // namespace ketamux::net
