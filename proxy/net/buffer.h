// A queue of bytes on their way out. Small pieces are copied together, large ones are linked in. Empty, it holds no
// memory.
#pragma once

#include "proxy/net/block.h"
#include "proxy/net/socket.h"

namespace ketamux::net {

// From this size on, moving a block is cheaper than copying its bytes.
constexpr size_t kLargeBytes = size_t{8} << 10;

class Buffer {
 public:
  // A stream expects more to come, and takes room ahead.
  enum class Use : uint8_t { single_message, stream };

  Buffer(base::MemoryPool& pool, Use use) : pool_(pool), use_(use) {}
  ~Buffer() { clear(); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  [[nodiscard]] base::MemoryPool& pool() const { return pool_; }
  [[nodiscard]] size_t size() const { return size_; }
  // Written already, but held until the rest of their block is.
  [[nodiscard]] size_t bytes_spent() const { return first_ == nullptr ? 0 : first_->begin; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  void append(std::string_view bytes) {
    if (last_ == nullptr || bytes.size() > last_->room()) return append_to_new_block(bytes);
    size_ += bytes.size();
    last_->append(bytes);
  }
  // The same, for bytes that are all that an empty buffer is to hold.
  void assign(std::string_view bytes) {
    size_ = bytes.size();
    (first_ = last_ = Block::make(pool_, bytes.size()).release())->append(bytes);
  }
  // So that the pieces of a single message go into one block. They must follow at once.
  void reserve(size_t bytes) {
    if (use_ == Use::single_message && first_ == nullptr && bytes != 0)
      first_ = last_ = Block::make(pool_, bytes).release();
  }
  void append(Block::Ptr block);
  // Appends all but the first `skipped` bytes, which lie in its first block. Large blocks are borrowed, not copied.
  void append_copy_of(const Buffer& other, size_t skipped = 0);
  // Leaves `other` empty.
  void take_all(Buffer& other) {
    if (other.empty()) return;
    if (other.first_ != other.last_ || other.size_ >= kLargeBytes) return take_blocks(other);
    append(other.take_only_block()->view());
  }
  void clear() {
    while (first_ != nullptr) drop_first();
    size_ = 0;
  }

  [[nodiscard]] std::string text() const;
  // Of a buffer that was filled by one append.
  [[nodiscard]] std::string_view view() const { return first_->view(); }
  Block::Ptr take_only_block() {
    size_ = 0;
    return drop_first();
  }

  // Writes until the buffer is empty or the socket is full.
  Transfer write_to(Socket& socket);

 private:
  void append_to_new_block(std::string_view bytes);
  void take_blocks(Buffer& other);
  void consume(size_t bytes);
  Block::Ptr drop_first() {
    Block::Ptr block(std::exchange(first_, first_->next));
    if (first_ == nullptr) last_ = nullptr;
    return block;
  }

  base::MemoryPool& pool_;
  Block* first_ = nullptr;
  Block* last_ = nullptr;
  size_t size_ = 0;
  uint32_t last_written_ = 0;  // the next output is likely to be as long
  Use use_;
};

}  // namespace ketamux::net
