// Stands between the handler of one request and its caller, to see how the request ends.
#pragma once

#include "proxy/pool/handler.h"

namespace ketamux {

class GoBetween : public Caller {
 protected:
  explicit GoBetween(Caller& caller) : caller_(caller) {}
  ~GoBetween() = default;

  // Before the caller gets it.
  virtual void see_reply(const Request& request, const protocol::Reply& reply) = 0;
  // Called once, last. It may destroy this.
  virtual void end() = 0;

 private:
  Caller& leave() {
    Caller& caller = caller_;
    end();
    return caller;
  }
  void on_reply(Request& request, const protocol::Reply& reply, net::Inbox& input) final {
    see_reply(request, reply);
    leave().on_reply(request, reply, input);
  }
  void on_failure(Request& request, Failure failure) final { leave().on_failure(request, failure); }
  void on_declined(Request& request) final { leave().on_declined(request); }
  void on_moved(Request& request) final { leave().on_moved(request); }
  bool drops(Request& request) final {
    const bool has_dropped = caller_.drops(request);
    if (has_dropped) end();
    return has_dropped;
  }
  bool has_room_for(Request& request, const protocol::Reply& start, size_t length) final {
    return caller_.has_room_for(request, start, length);
  }
  void on_slow_path(Request& request, size_t bytes) final { caller_.on_slow_path(request, bytes); }
  void on_aside(Request& request) final { caller_.on_aside(request); }
  [[nodiscard]] bool has_conflict(const Request& request) const final { return caller_.has_conflict(request); }
  [[nodiscard]] bool has_writes_on_slow_path() const final { return caller_.has_writes_on_slow_path(); }

  Caller& caller_;
};

}  // namespace ketamux
