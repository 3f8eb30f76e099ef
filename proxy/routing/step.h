// One request of a tour to one backend, which the tour can wait for.
#pragma once

#include <functional>

#include "proxy/request/request.h"
#include "proxy/routing/link.h"
#include "proxy/routing/task.h"

namespace ketamux::routing {

struct StepResult {
  enum class End : uint8_t { answered, failed, moved, declined };

  [[nodiscard]] bool is_answered() const { return end == End::answered; }
  [[nodiscard]] bool has_run() const { return is_answered() || end == End::declined; }
  [[nodiscard]] bool is_miss() const {
    return is_answered() && (code == protocol::Code::end || code == protocol::Code::en);
  }
  [[nodiscard]] bool is_error() const { return is_answered() && code == protocol::Code::error; }
  [[nodiscard]] bool is_hit() const { return is_answered() && !is_miss() && !is_error(); }

  End end = End::failed;
  Failure failure = Failure::no_backend;
  protocol::Code code = protocol::Code::error;
  uint64_t cas = 0;
};

class Step final : private Requester {
 public:
  // What becomes of the reply, beyond its result.
  class Reader {
   public:
    virtual bool has_room_for(const protocol::Reply& start, size_t length) = 0;
    virtual void read(const Request& step, const protocol::Reply& reply, net::Inbox& source) = 0;

   protected:
    ~Reader() = default;
  };

  explicit Step(Reader* reader = nullptr) : reader_(reader) {}

  Request& prepare(const protocol::Command& command, const Request& original, size_t to) {
    request_ = Request::make(original.data.pool(), command, original.key(), *this);
    request_->arrived = original.arrived;
    request_->is_step = true;
    backend = to;
    return *request_;
  }
  // Also for a request that was never sent.
  void end(const StepResult& how) {
    result = how;
    ended.raise();
  }

  size_t backend = 0;
  StepResult result;
  Signal ended;

 private:
  using End = StepResult::End;

  void on_reply(Request& request, const protocol::Reply& reply, net::Inbox& source) override {
    const StepResult how{
        .end = End::answered, .code = reply.code, .cas = reply.code == protocol::Code::me ? reply.cas() : 0};
    if (reader_ != nullptr) reader_->read(request, reply, source);
    end(how);
  }
  void on_failure(Request& /*request*/, Failure failure) override { end({End::failed, failure}); }
  void on_moved(Request& /*request*/) override { end({End::moved}); }
  void on_declined(Request& /*request*/) override { end({End::declined}); }
  bool has_room_for(Request& /*request*/, const protocol::Reply& start, size_t length) override {
    return reader_ == nullptr || reader_->has_room_for(start, length);
  }

  Reader* reader_;
  Request::Ptr request_;
};

}  // namespace ketamux::routing
