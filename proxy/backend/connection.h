// One thread's pipelined connection to one backend. It connects when there is something to send, and any fault fails
// all that it holds.
//
// A firewall may forget a connection without a word. So an idle one is checked with a `version`, and replaced if that
// goes unanswered. Requests that come meanwhile wait, and go by the new connection.
#pragma once

#include "proxy/backend/call.h"
#include "proxy/backend/credentials.h"
#include "proxy/backend/exchange.h"
#include "proxy/backend/permit.h"
#include "proxy/net/thread_context.h"

namespace ketamux::backend {

class Connection final : private net::SocketHandler, private net::Flusher {
 public:
  struct Settings {
    std::optional<net::Endpoint> endpoint;
    net::Duration timeout{};
    size_t most_value_bytes = 0;
    net::Duration longest_idle{};  // before a check; 0 for none
    Credentials credentials;
    bool greets = true;  // with `version`; only a connection that carries no client's commands may do without
    std::shared_ptr<const Permit> permit;  // null if none is needed
    bool asks_for_process = false;
    bool is_in_service = true;  // else all that it holds fails, without waiting for the timeout
  };
  class Observer {
   public:
    // The first bytes have come over a new connection.
    virtual void on_connected() {}
    // The server has closed the connection while it owed nothing.
    virtual void on_idle_close() {}
    // More of a bulky value has come, and not yet all.
    virtual void on_bulky_reply() {}
    // If not, an idle connection is closed instead of being checked.
    [[nodiscard]] virtual bool keeps_idle_connection() const { return true; }
    // The connection is given up. Its requests are still in `exchange`, and fail next. The socket is null unless the
    // backend may still be reading from it.
    virtual void on_fault(const Fault& fault, const Exchange& exchange, std::unique_ptr<net::Socket> socket) = 0;

   protected:
    ~Observer() = default;
  };

  Connection(net::ThreadContext& thread, BackendCounters& counters, Observer& observer);
  ~Connection() override = default;

  // A new endpoint, or TLS switched on or off, takes effect once the requests in flight are answered. New certificates
  // and passwords are for the next connection.
  void configure(const Settings& settings);
  void submit(Request& request) {
    request.is_behind_silence = is_silent_;
    exchange_.submit(request);
    thread_.loop.flush_later(*this);
  }
  // Fails all that it holds, now. Not from within a requester's callback.
  void give_up() {
    if (!is_idle()) fail(Failure::backend_down, "");
  }
  // The connection must outlast the wait for the call.
  void start(Call& call) { submit(call.join(calls_)); }

  // Each client's read that `is_chosen` leaves the connection, and `take` gets it with the call that waits in its
  // place. Neither may submit a request.
  void take_back(const std::function<bool(const Request&)>& is_chosen, const std::function<void(Request&, Call)>& take);

  [[nodiscard]] const Exchange& exchange() const { return exchange_; }
  [[nodiscard]] bool is_idle() const { return exchange_.awaited() + exchange_.unsent() == 0; }
  // One request at a time is timed. These give how long that has waited, and how long the last took, once.
  [[nodiscard]] net::Duration wait() const {
    return timed_since_ ? thread_.loop.now() - *timed_since_ : net::Duration();
  }
  std::optional<net::Duration> take_round_trip() { return std::exchange(round_trip_, std::nullopt); }
  [[nodiscard]] net::Duration silence() const { return std::min(wait(), thread_.loop.now() - last_progress_); }

 private:
  void on_readable() override;
  void on_writable() override { thread_.loop.flush_later(*this); }
  void flush() override;

  // A server may have several connections.
  void note_depth() {
    const size_t depth = exchange_.awaited() + exchange_.unsent();
    counters_.add(stats::Backend::queue_depth, depth - std::exchange(noted_depth_, depth));
  }
  void read_once(size_t most);
  void take_input(size_t bytes);
  void time_a_request();
  [[nodiscard]] bool is_forbidden() const {
    return settings_.permit && !is_idle() && (has_outlived_permit_ || !settings_.permit->holds(thread_.loop));
  }
  bool dial();
  void start_timer();
  void check_timeout();
  void check_idleness();
  void drop_idle();
  void lose(int error);
  void fail(Failure failure, std::string detail);
  void close();

  net::ThreadContext& thread_;
  stats::Counters<stats::Backend>& counters_;
  Observer& observer_;
  Settings settings_;
  std::unique_ptr<net::Socket> socket_;
  bool endpoint_changed_ = false;
  bool has_heard_ = false;
  bool has_outlived_permit_ = false;  // what it holds was routed under an earlier one
  net::Inbox input_;
  PendingCalls calls_;
  Exchange exchange_;

  size_t noted_depth_ = 0;
  std::optional<net::Time> timed_since_;
  uint64_t timed_up_to_ = 0;  // in the bytes sent
  std::optional<net::Duration> round_trip_;
  net::Duration best_round_trip_ = net::Duration::max();

  bool is_silent_ = false;  // it owes a reply, and has sent nothing for a while

  // The timer is lazy: progress only moves a time stamp, which the timer reads when it fires.
  std::unique_ptr<net::Timer> timer_;
  std::optional<net::Time> timer_due_;
  net::Time last_progress_;

  std::unique_ptr<net::Timer> idle_timer_;
  bool is_checking_ = false;
  std::optional<net::Time> held_since_;  // of requests that waited behind a check that failed
};

}  // namespace ketamux::backend
