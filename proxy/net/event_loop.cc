#include "proxy/net/event_loop.h"

#include <netinet/tcp.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "proxy/net/event_socket.h"

namespace ketamux::net {
namespace {

class EventTimer final : public Timer {
 public:
  EventTimer(event_base* base, std::function<void()> callback)
      : callback_(std::move(callback)), event_(evtimer_new(base, fire, this)) {}

  void start(Duration delay) override {
    const auto micros = std::chrono::ceil<std::chrono::microseconds>(std::max(delay, Duration::zero())).count();
    const timeval wait{micros / 1'000'000, micros % 1'000'000};
    const bool is_periodic = std::exchange(last_delay_, delay) == delay && is_round(delay);
    const timeval* const queued =
        is_periodic ? event_base_init_common_timeout(event_get_base(event_.get()), &wait) : nullptr;
    event_add(event_.get(), queued != nullptr ? queued : &wait);
  }
  void stop() override { event_del(event_.get()); }

 private:
  // Timers of one length can stand in a queue, which costs less than the heap. libevent has at most 256 such queues.
  static bool is_round(Duration delay) {
    constexpr std::chrono::milliseconds kStep(100);
    return delay >= kStep && delay <= 100 * kStep && delay % kStep == Duration();
  }

  static void fire(evutil_socket_t /*fd*/, short /*what*/, void* self) {
    const auto callback = static_cast<EventTimer*>(self)->callback_;  // a copy: it may destroy the timer
    callback();
  }

  std::function<void()> callback_;
  Event event_;
  Duration last_delay_{};
};

}  // namespace

EventLoop::EventLoop() : base_(event_base_new()), wake_up_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!base_ || !wake_up_) throw std::system_error(errno, std::generic_category(), "cannot start an event loop");
  const auto woken = [](evutil_socket_t, short, void* self) { static_cast<EventLoop*>(self)->run_posted(); };
  wake_up_event_.reset(event_new(base(), wake_up_.get(), EV_READ | EV_PERSIST, woken, this));
  event_add(wake_up_event_.get(), nullptr);
}

Time EventLoop::now() {
  if (!now_) now_ = std::chrono::steady_clock::now();
  return *now_;
}

void EventLoop::read_time_anew() {
  now_.reset();
  event_base_update_cache_time(base());
}

Duration EventLoop::calendar_offset() {
  static const Duration offset =
      std::chrono::system_clock::now().time_since_epoch() - std::chrono::steady_clock::now().time_since_epoch();
  return offset;
}

std::unique_ptr<Timer> EventLoop::make_timer(std::function<void()> callback) {
  assert(is_own_thread());
  return std::make_unique<EventTimer>(base(), std::move(callback));
}

Dialed EventLoop::dial(const Endpoint& endpoint) {
  Descriptor fd(socket(endpoint.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd) return {nullptr, errno};
  if (endpoint.family() != AF_UNIX) {
    tune_tcp(fd.get());
    // With little unsent data in the kernel, a write that succeeds shows that the peer is taking bytes.
    set_option(fd.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, 256 << 10);
  }
  if (connect(fd.get(), endpoint.address(), endpoint.size()) != 0 && errno != EINPROGRESS) return {nullptr, errno};
  return {adopt(std::move(fd))};
}

std::unique_ptr<Socket> EventLoop::adopt(Descriptor connected) {
  return std::make_unique<EventSocket>(base(), std::move(connected));
}

void EventLoop::post(std::function<void()> task) {
  const std::lock_guard lock(posted_mutex_);
  posted_.push_back(std::move(task));
  if (posted_.size() == 1) eventfd_write(wake_up_.get(), 1);
}

void EventLoop::run_posted() {
  eventfd_t posts = 0;
  eventfd_read(wake_up_.get(), &posts);
  std::vector<std::function<void()>> tasks;
  {
    const std::lock_guard lock(posted_mutex_);
    tasks.swap(posted_);
  }
  for (const auto& task : tasks) task();
}

void EventLoop::take_turn(int flags) {
  now_.reset();
  event_base_loop(base(), flags);
  end_turn();
}

// Takes turns without sleeping, until a while after the last in which a client sent something.
void EventLoop::spin() {
  constexpr auto kSpin = std::chrono::microseconds(100);
  for (Time until; running_; take_turn(EVLOOP_ONCE | EVLOOP_NONBLOCK)) {
    const Time time = std::chrono::steady_clock::now();
    if (std::exchange(traffic(), {}).client_sends != 0) until = time + kSpin;
    if (time >= until) return;
  }
}

void EventLoop::run() {
  set_thread(std::this_thread::get_id());
  end_turn();
  while (running_) {
    if (polling() == conf::Polling::paced) pacer_.wait(traffic());
    if (polling() == conf::Polling::spin) spin();
    if (running_) take_turn(EVLOOP_ONCE);
  }
  running_ = true;
  set_thread({});
}

}  // namespace ketamux::net
