// One client's requests under way. It submits each to the listener, and is the caller that hears how it ends.
#pragma once

#include "proxy/frontend/context.h"

namespace ketamux::frontend {

class Pipeline final : private Caller {
 public:
  // `client` is flushed whenever there is more output, or more room.
  Pipeline(Context& context, filters::Listener& listener, ClientHandle& client)
      : context_(context), listener_(listener), client_(client), replies_(context.thread.memory) {}

  Request::Ptr make_request(const protocol::Command& command, HashedKey key, std::string_view prefix = {}) {
    return Request::make(context_.thread.memory, command, key, *this, prefix);
  }
  void set_forwarding(bool is_forwarding) { origin_.is_forwarding = is_forwarding; }
  [[nodiscard]] Origin origin() const override { return origin_; }
  // Each takes the next position, and sends the request on its way. Its body must be in it.
  void submit(Request::Ptr request);
  void submit_flush(Request::Ptr request, Handler& pool);
  // Takes the next position with an error, given as a text client would get it.
  void refuse(Request::Ptr request, std::string_view line);
  // Takes the next position with a reply that needs no backend.
  void add_answer(std::string_view answer);

  // Sends a deferred request again, if there is room now. False if the very next reply waits for memory.
  bool resume() { return !values_.has_deferred() || refetch(); }
  // The client is gone, and replies are thrown away.
  void abandon();

  // Whether another request may be added. If not, the client waits for replies, or for its peer to read them.
  [[nodiscard]] bool has_room(size_t window) const {
    if (replies_.empty() && replies_.output().empty()) return true;
    return !values_.has_deferred() && replies_.size() < kMostRequests &&
           replies_.bytes_held() + values_.bytes_expected() < window;
  }
  // Whether a request for `key` has to wait: it could overtake one that is on the slow path, or change a value that may
  // have to be fetched again.
  bool must_wait(const protocol::Command& command, HashedKey key) {
    return (command.effect != protocol::Effect::reads || order_.may_have_slow_write_of(key)) &&
           is_blocked(command, key);
  }
  [[nodiscard]] bool empty() const { return replies_.empty(); }
  ReplyQueue& replies() { return replies_; }
  [[nodiscard]] const ReplyQueue& replies() const { return replies_; }
  // Null if the client is not subject to `access`.
  [[nodiscard]] filters::UserGate* gate() const { return gate_.get(); }
  void set_gate(std::unique_ptr<filters::UserGate> gate) {
    gate_ = std::move(gate);
    origin_.may_write = !gate_ || gate_->may_write();
  }
  // A reload may have taken the key from the user since its command began.
  std::string_view later_refusal(const Request& request) {
    return gate_ ? gate_->later_refusal(request.client_key(), request.writes()) : std::string_view();
  }
  [[nodiscard]] ClientHandle& client() const { return client_; }
  [[nodiscard]] const filters::Listener& listener() const { return listener_; }

 private:
  static constexpr size_t kMostRequests = 1024;

  void on_reply(Request& request, const protocol::Reply& reply, net::Inbox& input) override;
  void on_failure(Request& request, Failure failure) override;
  void on_slow_path(Request& request, size_t bytes) override;
  void on_aside(Request& request) override;
  void on_moved(Request& request) override;
  bool drops(Request& request) override;
  [[nodiscard]] bool has_conflict(const Request& request) const override { return order_.has_conflict(request); }
  [[nodiscard]] bool has_writes_on_slow_path() const override { return order_.has_writes_on_slow_path(); }
  void on_declined(Request& request) override;
  bool has_room_for(Request& request, const protocol::Reply& start, size_t length) override;
  bool takes_small_hit(Request& request, const protocol::Reply& reply, net::Duration wait) override;

  [[nodiscard]] bool may_keep(size_t value_bytes) const {
    return allowance::may_keep(context_.thread.memory, replies_.bytes_held(), value_bytes);
  }
  bool is_blocked(const protocol::Command& command, HashedKey key);
  Request& add(Request::Ptr request);
  void route(Request& request);
  void mark_as_bulky(Request& request);
  void leave_slow_path(Request& request);
  bool refetch();
  void fail_for_lack_of_room(Request& request);
  void finish(Request& request);

  Context& context_;
  filters::Listener& listener_;
  ClientHandle& client_;
  std::unique_ptr<filters::UserGate> gate_;
  Origin origin_{++context_.clients_so_far};
  ReplyQueue replies_;
  KeyOrder order_{replies_, context_.open_keys};
  ValueBudget values_{replies_, context_.bulky_keys};
  bool has_blocked_command_ = false;  // must_wait() has said yes since a request last left the slow path
  bool abandoned_ = false;
};

}  // namespace ketamux::frontend
