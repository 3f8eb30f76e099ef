// One thread's pipelined connection to one backend. It connects when there is something to send, and any fault fails
// all that it holds.
#pragma once

#include "proxy/backend/exchange.h"
#include "proxy/net/thread_context.h"

namespace ketamux::backend {

class Connection final : private net::SocketHandler, private net::Flusher {
 public:
  struct Settings {
    std::optional<net::Endpoint> endpoint;
    net::Duration timeout{};
    size_t most_value_bytes = 0;
  };
  using FaultHandler = std::function<void(const Fault&)>;

  // `on_fault` is called before the requests fail.
  Connection(net::ThreadContext& thread, stats::Counters<stats::Backend>& counters, FaultHandler on_fault);
  ~Connection() override = default;

  // A new endpoint takes effect once the requests in flight are answered.
  void configure(const Settings& settings);
  void submit(Request& request) {
    counters_.add(stats::Backend::requests);
    exchange_.submit(request);
    thread_.loop.flush_later(*this);
  }
  // Closes the socket, and fails all requests without calling it a fault.
  void abort(Failure failure);

  // Whether the backend has run into the timeout since `time`.
  [[nodiscard]] bool timed_out_since(net::Time time) const { return timed_out_at_ > time; }

 private:
  void on_readable() override;
  void on_writable() override { thread_.loop.flush_later(*this); }
  void flush() override;

  bool is_busy();
  bool dial();
  void start_timer();
  void check_timeout();
  void lose(int error);
  void fail(const Fault& fault);
  void close();

  net::ThreadContext& thread_;
  stats::Counters<stats::Backend>& counters_;
  FaultHandler on_fault_;
  Settings settings_;
  std::unique_ptr<net::Socket> socket_;
  bool endpoint_changed_ = false;
  net::Inbox input_;
  Exchange exchange_;

  net::Time span_start_;
  uint64_t requests_at_span_start_ = 0;
  bool busy_ = false;

  // The timer is lazy: progress only moves a time stamp, which the timer reads when it fires.
  std::unique_ptr<net::Timer> timer_;
  std::optional<net::Time> timer_due_;
  net::Time last_progress_;
  net::Time timed_out_at_ = net::Time::min();
};

}  // namespace ketamux::backend
