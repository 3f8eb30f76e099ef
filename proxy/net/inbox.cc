#include "proxy/net/inbox.h"

#include <algorithm>

namespace ketamux::net {

inline Transfer Inbox::read(Socket& socket, std::span<char> into) {
  const Transfer got = socket.read(into);
  was_filled_ = got.bytes == into.size();
  return got;
}

Transfer Inbox::fill(Socket& socket, size_t most) {
  const size_t have = unread_.size();
  if (have < kLargeBytes && expected_ < kLargeBytes) {
    unread_.copy(scratch_.data(), have);
    held_.reset();
    const Transfer got = read(socket, scratch_.subspan(have, std::min(most, scratch_.size() - have)));
    const size_t skipped = std::min(to_skip_, got.bytes);
    to_skip_ -= skipped;
    unread_ = {scratch_.data() + skipped, have + got.bytes - skipped};
    return got;
  }

  // A large message is read exactly to its end, so that its block can be handed on whole.
  const size_t wanted = expected_ > have ? expected_ - have : most;
  if (!held_ || held_->room() < wanted) hold(expected_ > have ? expected_ : have + std::max(have / 2, most));
  const Transfer got = read(socket, {held_->bytes + held_->end, wanted});
  held_->end += static_cast<uint32_t>(got.bytes);
  unread_ = {held_->bytes + held_->end - have - got.bytes, have + got.bytes};
  return got;
}

void Inbox::move_large(Buffer& out, std::string_view part, size_t trailer) {
  // A block goes whole, so it must end with this message.
  if (!held_ || held_->bytes + held_->end - (part.data() + part.size()) > static_cast<ptrdiff_t>(trailer))
    return out.append(part);
  held_->end = static_cast<uint32_t>(part.data() + part.size() - held_->bytes);
  held_->begin = static_cast<uint32_t>(part.data() - held_->bytes);
  out.append(std::move(held_));
}

void Inbox::park() {
  if (unread_.empty()) {
    held_.reset();
    unread_ = {};
    return;
  }
  const size_t needed = std::max(unread_.size(), expected_);
  const bool mostly_empty = held_ && held_->capacity > kLargeBytes + 4 * needed;
  if (!held_ || mostly_empty || held_->capacity < needed) hold(needed);
}

void Inbox::clear() {
  unread_ = {};
  held_.reset();
  expected_ = to_skip_ = 0;
}

void Inbox::hold(size_t capacity) {
  Block::Ptr block = Block::make(pool_, capacity);
  block->append(unread_);
  unread_ = block->view();
  held_ = std::move(block);
}

}  // namespace ketamux::net
