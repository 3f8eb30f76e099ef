#include "proxy/net/buffer.h"

#include <algorithm>
#include <utility>

namespace ketamux::net {

[[gnu::flatten]] void Buffer::append_to_new_block(std::string_view bytes) {
  if (bytes.empty()) return;
  constexpr size_t kLeastAhead = 1024 - sizeof(Block);
  constexpr size_t kMostAhead = size_t{16} << 10;
  size_t ahead = 0;
  if (use_ == Use::stream) {
    const size_t likely = std::min(std::max<size_t>(3 * size_, last_written_), pool_.free() / 64);
    ahead = std::clamp(likely, kLeastAhead, kMostAhead - sizeof(Block));
  }
  Block::Ptr block = Block::make(pool_, std::max(bytes.size(), ahead));
  block->append(bytes);
  append(std::move(block));
}

void Buffer::append(Block::Ptr block) {
  size_ += block->view().size();
  block->next = nullptr;
  Block*& link = last_ == nullptr ? first_ : last_->next;
  last_ = link = block.release();
}

void Buffer::append_copy_of(const Buffer& other, size_t skipped) {
  for (const Block* block = other.first_; block != nullptr; block = block->next, skipped = 0) {
    if (block->view().size() < kLargeBytes) {
      append(block->view().substr(skipped));
      continue;
    }
    Block::Ptr borrowed = block->borrow();
    borrowed->begin += static_cast<uint32_t>(skipped);
    append(std::move(borrowed));
  }
}

void Buffer::take_blocks(Buffer& other) {
  while (other.first_ != nullptr) {
    Block::Ptr block = other.drop_first();
    if (block->view().size() >= kLargeBytes) {
      append(std::move(block));
    } else {
      append(block->view());
    }
  }
  other.size_ = 0;
}

void Buffer::consume(size_t bytes) {
  size_ -= bytes;
  while (first_ != nullptr && bytes >= first_->view().size()) bytes -= drop_first()->view().size();
  if (first_ != nullptr) first_->begin += static_cast<uint32_t>(bytes);
}

std::string Buffer::text() const {
  std::string all;
  for (const Block* block = first_; block != nullptr; block = block->next) all += block->view();
  return all;
}

Transfer Buffer::write_to(Socket& socket) {
  Transfer total;
  last_written_ = static_cast<uint32_t>(size_);
  while (!empty()) {
    std::array<iovec, 64> pieces;
    size_t count = 0;
    size_t offered = 0;
    for (Block* block = first_; block != nullptr && count < pieces.size(); block = block->next) {
      pieces[count++] = {block->bytes + block->begin, block->view().size()};
      offered += block->view().size();
    }
    const Transfer written = socket.write({pieces.data(), count});
    consume(written.bytes);
    total = {total.bytes + written.bytes, written.error};
    if (written.bytes < offered) break;
  }
  return total;
}

}  // namespace ketamux::net
