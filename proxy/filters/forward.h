// Lets a filter await the next handler:
//
//   const Result result = co_await Forward(next, request, caller);
//   if (result.reply() != nullptr) look_at(*result.reply());
//   result.pass_on();
//
// Unlike any other wait, this one ends within the callback that ends the request, so that the reply is not copied. The
// reply therefore lasts only until the coroutine waits again, and the coroutine must destroy no handler meanwhile.
#pragma once

#include <coroutine>

#include "proxy/pool/handler.h"

namespace ketamux::filters {

// How the next handler has ended a request.
class [[nodiscard]] Result {
 public:
  // Null if it ended without one.
  [[nodiscard]] const protocol::Reply* reply() const { return reply_; }
  // Nothing if it has not failed.
  [[nodiscard]] std::optional<Failure> failure() const {
    return kind_ == Kind::failed ? std::optional(failure_) : std::nullopt;
  }
  // It was moved or dropped before it was sent.
  [[nodiscard]] bool is_unsent() const { return kind_ == Kind::moved || kind_ == Kind::dropped; }

  // Ends it in the same way for the filter's own caller, which may destroy the request and use up the reply.
  void pass_on() const {
    switch (kind_) {
      case Kind::replied: return caller_.on_reply(request_, *reply_, *input_);
      case Kind::failed: return caller_.on_failure(request_, failure_);
      case Kind::declined: return caller_.on_declined(request_);
      case Kind::moved: return caller_.on_moved(request_);
      case Kind::dropped: return;  // by that caller, so the request is gone already
    }
  }

 private:
  friend class Forward;
  enum class Kind : uint8_t { replied, failed, declined, moved, dropped };

  Result(Request& request, Caller& caller) : request_(request), caller_(caller) {}

  Request& request_;
  Caller& caller_;
  const protocol::Reply* reply_ = nullptr;
  net::Inbox* input_ = nullptr;
  Failure failure_{};
  Kind kind_{};
};

// While the request is under way, the next handler's questions and notices go straight to `caller`.
class Forward final : public std::suspend_always, private Caller {
 public:
  Forward(Handler& next, Request& request, Caller& caller) : next_(next), result_(request, caller) {}

  void await_suspend(std::coroutine_handle<> filter) {
    filter_ = filter;
    next_.submit(result_.request_, *this);
  }
  Result await_resume() { return result_; }

 private:
  // This is destroyed before it returns.
  void end(Result::Kind kind) {
    result_.kind_ = kind;
    filter_.resume();
  }
  void on_reply(Request& /*request*/, const protocol::Reply& reply, net::Inbox& input) override {
    result_.reply_ = &reply;
    result_.input_ = &input;
    end(Result::Kind::replied);
  }
  void on_failure(Request& /*request*/, Failure failure) override {
    result_.failure_ = failure;
    end(Result::Kind::failed);
  }
  void on_declined(Request& /*request*/) override { end(Result::Kind::declined); }
  void on_moved(Request& /*request*/) override { end(Result::Kind::moved); }
  bool drops(Request& request) override {
    if (!caller().drops(request)) return false;
    end(Result::Kind::dropped);
    return true;
  }

  [[nodiscard]] Caller& caller() const { return result_.caller_; }
  bool has_room_for(Request& request, const protocol::Reply& start, size_t length) override {
    return caller().has_room_for(request, start, length);
  }
  void on_slow_path(Request& request, size_t bytes) override { caller().on_slow_path(request, bytes); }
  void on_aside(Request& request) override { caller().on_aside(request); }
  [[nodiscard]] bool has_conflict(const Request& request) const override { return caller().has_conflict(request); }
  [[nodiscard]] bool has_writes_on_slow_path() const override { return caller().has_writes_on_slow_path(); }
  [[nodiscard]] Origin origin() const override { return caller().origin(); }

  Handler& next_;
  Result result_;
  std::coroutine_handle<> filter_;
};

}  // namespace ketamux::filters
