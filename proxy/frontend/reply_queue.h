// A client's requests in the order in which it sent them, and the bytes of their replies in that same order.
#pragma once

#include "proxy/backend/request.h"

namespace ketamux::frontend {

// A flush has the empty key, which stands for all.
inline bool is_about(HashedKey key, const Request& request) {
  return key == request.hashed_key() || key.text.empty() || request.verb == protocol::Verb::flush_all;
}

class ReplyQueue {
 public:
  explicit ReplyQueue(base::MemoryPool& memory)
      : output_(memory, net::Buffer::Use::stream), first_error_(memory, net::Buffer::Use::single_message) {}
  ~ReplyQueue();
  ReplyQueue(const ReplyQueue&) = delete;
  ReplyQueue& operator=(const ReplyQueue&) = delete;

  Request& push(Request::Ptr request);
  // Where to write its reply. One whose turn has come is copied only once.
  net::Buffer& buffer_for(Request& request) { return &request == front() ? output_ : request.data; }
  // Its reply is written. True if its turn has come: then it is destroyed, as are the finished ones right behind it.
  bool finish(Request& request);

  // Memory that a request may need on the slow path. discharge() returns all that was charged for it.
  void charge(Request& request, size_t bytes);
  size_t discharge(Request& request);

  net::Buffer& output() { return output_; }
  [[nodiscard]] const net::Buffer& output() const { return output_; }
  [[nodiscard]] bool empty() const { return requests_.empty(); }
  [[nodiscard]] size_t size() const { return requests_.size(); }
  [[nodiscard]] Request* front() const { return requests_.front(); }
  [[nodiscard]] size_t bytes_held() const { return held_bytes_ + output_.size(); }
  [[nodiscard]] uint64_t requests_so_far() const { return requests_so_far_; }
  // Whether the client has been sent all that comes before its reply.
  [[nodiscard]] bool is_awaited_now(const Request& request) const { return &request == front() && output_.empty(); }
  // Whether more replies are due for commands that came in together with those already in output().
  [[nodiscard]] bool is_in_mid_batch() const {
    return !empty() && front()->arrived == last_arrival_ && !front()->is_behind_silence;
  }
  template <typename Predicate>
  [[nodiscard]] bool any_about(HashedKey key, Predicate predicate) const {
    for (const Request* request = front(); request != nullptr; request = request->next_of_requester) {
      if (is_about(key, *request) && predicate(*request)) return true;
    }
    return false;
  }

 private:
  void deliver(Request& request);
  void deliver_any(Request& request);

  RequestQueue<&Request::next_of_requester> requests_;
  net::Buffer output_;
  net::Buffer first_error_;  // of the command that is being delivered
  size_t held_bytes_ = 0;    // the requests, their bodies, and the replies that wait for their turn
  uint64_t requests_so_far_ = 0;
  net::Time last_arrival_;
};

}  // namespace ketamux::frontend
