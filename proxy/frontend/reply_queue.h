// A client's requests in the order in which it sent them, and the bytes of their replies in that same order.
//
// A backend connection is shared, so it is always read. A value for which this client has no room is therefore dropped
// and its request put off, to be sent again in its turn.
#pragma once

#include "proxy/frontend/allowance.h"
#include "proxy/frontend/context.h"

namespace ketamux::frontend {

class ReplyQueue final : private Caller {
 public:
  // `owner` is flushed whenever the queue moves.
  ReplyQueue(Context& context, filters::Listener& listener, Owner& owner);
  ~ReplyQueue();
  ReplyQueue(const ReplyQueue&) = delete;
  ReplyQueue& operator=(const ReplyQueue&) = delete;

  Request::Ptr make_request(const protocol::Command& command, HashedKey key) {
    return Request::make(context_.thread.memory, command, key, *this);
  }
  // Each takes the next position, and sends the request on its way. Its body must be in it.
  void submit(Request::Ptr request);
  void submit_flush(Request::Ptr request, Handler& pool);
  // Takes the next position with an error, given as a text client would get it.
  void refuse(Request::Ptr request, std::string_view line);
  // Takes the next position with a reply that needs no backend.
  void add_answer(std::string_view answer);

  // Sends again what was put off, as far as there is room now. False if the very next reply waits for memory.
  bool resume() { return put_off_ == 0 || refetch(); }
  // The client is gone, and replies are thrown away.
  void abandon();

  [[nodiscard]] bool empty() const { return requests_.empty(); }
  [[nodiscard]] size_t bytes_held() const { return held_bytes_ + output_.size(); }
  // Whether another request may be added. If not, the client waits for replies, or for its peer to read them.
  [[nodiscard]] bool has_room(size_t window) const {
    if (empty() && output_.empty()) return true;
    return put_off_ == 0 && requests_.size() < kMostRequests && bytes_held() + lookups_ * expected_value_ < window;
  }
  // Whether a request for `key` has to wait: it could overtake one that is on the slow path, or change a value that may
  // have to be fetched again.
  [[nodiscard]] bool must_wait(const protocol::Command& command, HashedKey key) const {
    if (command.effect != protocol::Effect::reads) return find_conflict(command, key);
    return writes_on_slow_path_ != 0 && may_have_write_of(key.hash) && find_conflict(command, key);
  }
  // Whether more replies are due for commands that came in together with those already in output().
  [[nodiscard]] bool is_in_mid_batch() const {
    return !empty() && requests_.front()->arrived == last_arrival_ && !requests_.front()->is_behind_silence;
  }
  [[nodiscard]] uint64_t requests_so_far() const { return requests_so_far_; }
  [[nodiscard]] Owner& owner() const { return owner_; }
  net::Buffer& output() { return output_; }
  [[nodiscard]] const filters::Listener& listener() const { return listener_; }

 private:
  static constexpr size_t kMostRequests = 1024;
  static constexpr size_t kLeastExpected = size_t{8} << 10;

  void on_reply(Request& request, const protocol::Reply& reply, net::Inbox& input) override;
  void on_failure(Request& request, Failure failure) override;
  void on_slow_path(Request& request, size_t bytes) override;
  void on_aside(Request& request) override;
  void on_moved(Request& request) override;
  bool drops(Request& request) override;
  [[nodiscard]] bool has_conflict(const Request& request) const override;
  [[nodiscard]] bool has_writes_on_slow_path() const override { return writes_on_slow_path_ != 0; }
  void on_declined(Request& request) override;
  bool has_room_for(Request& request, const protocol::Reply& start, size_t length) override;
  bool takes_small_hit(Request& request, const protocol::Reply& reply, net::Duration wait) override;

  Request& add(Request::Ptr request);
  void route(Request& request);
  void step_aside_if_free(Request& request);
  void leave_slow_path(Request& request);
  void end_write(const Request& request);
  [[nodiscard]] OpenKeys::Counts& open(uint32_t hash) const { return context_.open_keys.of(salt_, hash); }
  [[nodiscard]] bool may_have_write_of(uint32_t hash) const { return flushes_ != 0 || open(hash).writes != 0; }
  [[nodiscard]] bool find_conflict(const protocol::Command& command, HashedKey key) const;
  void expect_value(size_t length) {
    expected_value_ = std::max({length, expected_value_ - expected_value_ / 32, kLeastExpected});
  }
  void note_value(const Request& request, size_t length);
  bool can_overdraw(Request& request, const protocol::Reply& start, size_t length);
  bool refetch();
  void clear_put_off(Request& request);
  [[nodiscard]] bool is_awaited_now(const Request& request) const {
    return &request == requests_.front() && output_.empty();
  }
  net::Buffer& buffer_for(Request& request);

  static void write_error(Request& request, std::string_view line);
  void finish(Request& request);
  void deliver(Request& request);
  void deliver_any(Request& request);

  Context& context_;
  filters::Listener& listener_;
  Owner& owner_;
  RequestQueue<&Request::next_of_requester> requests_;
  net::Buffer output_;
  net::Buffer first_error_;  // of the command that is being delivered
  size_t held_bytes_ = 0;    // the requests, their bodies, and the replies that wait for their turn
  // A value's size is known only when it comes, so room is set aside by those that came lately.
  size_t lookups_ = 0;
  size_t expected_value_ = 4 * kLeastExpected;
  size_t put_off_ = 0;
  uint64_t requests_so_far_ = 0;
  const uint32_t salt_ = context_.open_keys.new_salt();
  uint32_t bulky_values_ = 0;  // in a row, up to the last
  uint16_t flushes_ = 0;       // under way
  uint16_t writes_on_slow_path_ = 0;
  mutable bool is_awaited_by_command_ = false;  // must_wait() has said yes since a request last left the slow path
  bool abandoned_ = false;
  net::Time last_arrival_;
};

}  // namespace ketamux::frontend
