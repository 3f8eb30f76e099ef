// One command to one backend, for a coroutine to wait for. This is the only way in which the proxy itself asks a
// backend anything. A call can be awaited, raced against another signal, or left behind: dropping it leaves the command
// on its way, and the reply is thrown away.
#pragma once

#include "proxy/backend/request.h"
#include "proxy/base/signal.h"
#include "proxy/net/thread_context.h"

namespace ketamux::backend {

struct Outcome {
  // The command has run, though its value may have been dropped for lack of room.
  [[nodiscard]] bool has_run() const { return !failure; }
  [[nodiscard]] bool is_answered() const { return has_run() && !is_declined; }
  [[nodiscard]] bool is_error() const { return is_answered() && reply.code == protocol::Code::error; }
  [[nodiscard]] bool is_accepted() const { return is_answered() && !is_error(); }
  // Of a lookup.
  [[nodiscard]] bool is_miss() const { return is_answered() && reply.is_miss(); }
  [[nodiscard]] bool is_hit() const { return is_accepted() && !reply.is_miss(); }
  // Why it is not accepted.
  [[nodiscard]] Failure cause() const {
    return failure.value_or(is_declined ? Failure::out_of_memory : Failure::refused);
  }

  std::optional<Failure> failure;
  bool is_declined = false;
  // If it was declined, this holds the line alone. It lasts as long as the call.
  protocol::Reply reply;
};

// The calls that one connection has taken and not ended. It frees those that were left behind.
class PendingCalls {
 public:
  PendingCalls() = default;
  ~PendingCalls();
  PendingCalls(const PendingCalls&) = delete;
  PendingCalls& operator=(const PendingCalls&) = delete;

 private:
  friend class Call;

  base::ListNode head_;
};

class Call {
 public:
  // No call.
  Call() = default;
  // Copies the command with its body. Give it to Connection::start(), or fail() it.
  Call(net::ThreadContext& thread, const protocol::Command& command);
  Call(net::ThreadContext& thread, const protocol::Command& command, HashedKey key);
  // For Connection::take_back().
  static Call in_place_of(net::ThreadContext& thread, const Request& read);

  explicit operator bool() const { return state_ != nullptr; }
  Request& request() { return *state_->request; }
  // By itself, a call takes a value if that is at most a quarter of the free memory.
  void limit_value_to(size_t bytes) { state_->longest_value = bytes; }
  void take_value_even_without_room() { state_->always_fits = SIZE_MAX; }
  // Its value is meant for `original`, whose requester is to say whether there is room.
  void fetch_for(Request& original) { state_->original = &original; }
  void fail(Failure failure) { state_->on_failure(*state_->request, failure); }
  Request& join(PendingCalls& pending) {
    state_->append_to(pending.head_);
    return *state_->request;
  }

  [[nodiscard]] base::Signal& ended() const { return state_->ended; }
  [[nodiscard]] base::Signal::Wait<1> wait() const { return state_->ended.wait(); }
  // Once it has ended.
  const Outcome* operator->() const { return &state_->outcome; }
  // The whole reply, line and value.
  [[nodiscard]] const net::Buffer& bytes() const { return state_->request->data; }
  // Ends the original request in the same way as this call, and uses up the reply.
  void pass_to(Request& original);

 private:
  friend class PendingCalls;

  struct State final : Requester, base::ListNode {
    explicit State(net::Loop& loop) : ended(loop) {}

    void on_reply(Request& sent, const protocol::Reply& reply, net::Inbox& input) override;
    void on_failure(Request& sent, Failure failure) override;
    void on_declined(Request& sent) override;
    bool has_room_for(Request& sent, const protocol::Reply& start, size_t length) override;
    void end();
    void free();

    Request::Ptr request;
    base::Signal ended;
    Outcome outcome;
    Request* original = nullptr;
    size_t longest_value = SIZE_MAX;
    size_t always_fits = 1024;
    bool is_left_behind = false;
  };
  struct Leave {
    void operator()(State* state) const;
  };

  std::unique_ptr<State, Leave> state_;
};

}  // namespace ketamux::backend
