// A request that the proxy submits to a handler on its own account, for a coroutine to wait for. Unlike a call, it
// takes all of a pool's care. It must not be destroyed before it has ended, unless the pool is.
#pragma once

#include "proxy/backend/call.h"
#include "proxy/pool/handler.h"

namespace ketamux::pool {

class OwnRequest final : private Caller {
 public:
  // Copies the command with its body.
  OwnRequest(net::ThreadContext& thread, const protocol::Command& command, HashedKey key)
      : request_(Request::make(thread.memory, command, key, *this)), ended_(thread.loop) {
    request_->arrived = thread.loop.now();
    request_->data.append(command.body);
  }
  ~OwnRequest() { request_->data.pool().discharge(charged_); }
  OwnRequest(const OwnRequest&) = delete;
  OwnRequest& operator=(const OwnRequest&) = delete;

  Request& request() { return *request_; }
  void submit(Handler& handler) { handler.submit(*request_, *this); }
  base::Signal::Wait<1> wait() { return ended_.wait(); }

  // These are for when it has ended. A value of over 1 KiB is declined.
  const backend::Outcome* operator->() const { return &outcome_; }
  // It has not run, since the routes have changed.
  [[nodiscard]] bool is_moved() const { return is_moved_; }
  // Why it is not accepted, for people.
  [[nodiscard]] std::string_view trouble() const {
    return outcome_.is_error() ? outcome_.reply.line : meaning_of(outcome_.cause()).reason;
  }

 private:
  void on_reply(Request& request, const protocol::Reply& reply, net::Inbox& /*input*/) override {
    request.data.clear();
    request.data.assign(reply.bytes());
    outcome_.reply = reply.moved_to(request.data.view());
    ended_.raise();
  }
  void on_failure(Request& /*request*/, Failure failure) override {
    outcome_.failure = failure;
    ended_.raise();
  }
  void on_declined(Request& /*request*/) override {
    outcome_.is_declined = true;
    ended_.raise();
  }
  void on_moved(Request& request) override {
    is_moved_ = true;
    on_failure(request, Failure::busy);
  }
  bool has_room_for(Request& /*request*/, const protocol::Reply& /*start*/, size_t length) override {
    return length <= 1024;
  }
  void on_slow_path(Request& request, size_t bytes) override {
    charged_ += bytes;
    request.data.pool().charge(bytes);
  }
  void on_aside(Request& /*request*/) override {}
  bool drops(Request& /*request*/) override { return false; }
  [[nodiscard]] bool has_conflict(const Request& /*request*/) const override { return true; }
  [[nodiscard]] bool has_writes_on_slow_path() const override { return false; }

  const Request::Ptr request_;
  base::Signal ended_;
  backend::Outcome outcome_;
  size_t charged_ = 0;
  bool is_moved_ = false;
};

}  // namespace ketamux::pool
