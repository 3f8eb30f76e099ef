// A client's requests in the order in which it sent them, and the bytes of their replies in that same order.
#pragma once

#include "proxy/client/context.h"

namespace ketamux::client {

class ReplyQueue final : public Requester {
 public:
  // `owner` is flushed whenever the queue moves.
  ReplyQueue(Context& context, net::Flusher& owner);
  ~ReplyQueue();
  ReplyQueue(const ReplyQueue&) = delete;
  ReplyQueue& operator=(const ReplyQueue&) = delete;

  // Takes the next place. The request's body must be in it.
  Request& add(Request::Ptr request);
  // Takes the next place with a reply that needs no backend.
  void add_answer(std::string_view answer);

  void on_reply(Request& request, const protocol::Reply& reply, net::Inbox& source) override;
  void on_failure(Request& request, Failure failure) override;

  [[nodiscard]] bool empty() const { return requests_.empty(); }
  // Whether another request may be added. If not, the client waits for replies, or for its peer to read them.
  [[nodiscard]] bool has_room() const;
  // Whether more replies are due for commands that came in together with those already in output().
  [[nodiscard]] bool is_in_mid_batch() const { return !empty() && requests_.front()->arrived == last_arrival_; }
  net::Buffer& output() { return output_; }

 private:
  net::Buffer& place_for(Request& request);
  void write_reply(Request& request, const protocol::Reply& reply, net::Inbox& source);
  static void write_error(Request& request, std::string_view line);
  void finish(Request& request);
  void deliver(Request& request);

  Context& context_;
  net::Flusher& owner_;
  RequestQueue<&Request::next_of_requester> requests_;
  net::Buffer output_;
  net::Buffer first_error_;  // of the command that is being delivered
  size_t held_bytes_ = 0;    // bodies in flight, and replies that wait for their turn
  net::Time last_arrival_;
};

}  // namespace ketamux::client
