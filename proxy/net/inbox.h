// The bytes that a connection has received and not yet used, always in one piece.
//
// Reads go into the thread's scratch space. Only what is left when the handler returns is copied to a block of the
// connection's own, so an idle connection holds no memory.
#pragma once

#include "proxy/net/buffer.h"

namespace ketamux::net {

class Inbox {
 public:
  Inbox(base::MemoryPool& pool, std::span<char> scratch) : pool_(pool), scratch_(scratch) {}
  // Holds a message that was received earlier.
  explicit Inbox(Block::Ptr message) : pool_(*message->pool), unread_(message->view()), held_(std::move(message)) {}

  [[nodiscard]] std::string_view view() const { return unread_; }

  [[nodiscard]] size_t bytes_held() const { return held_ ? held_->capacity : 0; }
  [[nodiscard]] bool is_between_messages() const { return unread_.empty() && to_skip_ == 0; }
  [[nodiscard]] size_t bytes_to_skip() const { return to_skip_; }
  // The length of the message that has begun, or 0.
  [[nodiscard]] size_t expected() const { return expected_; }

  // Reads once: at most `most` bytes, unless a large message is expected.
  Transfer fill(Socket& socket, size_t most);
  // Whether that read took all that it had room for, so that the socket may hold more.
  [[nodiscard]] bool was_filled() const { return was_filled_; }
  // For bytes that another has read, while this is empty. park() keeps them.
  void put_back(std::string_view bytes) { unread_ = bytes; }
  // Bytes past the end of view() are thrown away as they arrive.
  void consume(size_t bytes) {
    const size_t here = bytes < unread_.size() ? bytes : unread_.size();
    unread_.remove_prefix(here);
    to_skip_ += bytes - here;
    expected_ = 0;
  }
  // The same, for a message that was complete when it was first seen.
  void skip(size_t bytes) { unread_.remove_prefix(bytes); }
  // The message at the start of view() will be this long.
  void expect(size_t length) { expected_ = length; }
  // Appends `part` of view() to `out`, where possible by handing over its block. Consume it next, with the `trailer`
  // bytes that end its message.
  void move_to(Buffer& out, std::string_view part, size_t trailer = 0) {
    if (part.size() < kLargeBytes) return out.append(part);
    move_large(out, part, trailer);
  }
  // Gives up the scratch space, and takes the memory for an expected message. Call it before returning to the loop.
  void park();
  void clear();

 private:
  Transfer read(Socket& socket, std::span<char> into);
  void move_large(Buffer& out, std::string_view part, size_t trailer);
  void hold(size_t capacity);

  base::MemoryPool& pool_;
  std::span<char> scratch_;
  std::string_view unread_;
  Block::Ptr held_;  // set if unread_ lies in it
  size_t expected_ = 0;
  size_t to_skip_ = 0;
  bool was_filled_ = false;
};

}  // namespace ketamux::net
