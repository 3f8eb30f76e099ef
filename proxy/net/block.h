// A piece of pooled memory that holds a run of bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "proxy/base/bytes.h"
#include "proxy/base/memory_pool.h"

namespace ketamux::net {

// The bytes follow the header, unless they are borrowed from another block.
struct Block {
  struct Release {
    void operator()(Block* block) const {
      Block* const lender = block->lender();
      if (lender != block) block->pool->give_back(block, base::MemoryPool::size_for(sizeof(Block)));
      if (--lender->users == 0) lender->pool->give_back(lender, sizeof(Block) + lender->capacity);
    }
  };
  using Ptr = std::unique_ptr<Block, Release>;

  // The memory that make() takes, which may be nearly twice as much.
  static size_t footprint(size_t least_capacity) { return base::MemoryPool::size_for(sizeof(Block) + least_capacity); }
  static Ptr make(base::MemoryPool& pool, size_t least_capacity) {
    const size_t size = footprint(least_capacity);
    void* const piece = pool.take(size);
    return Ptr(new (piece) Block{&pool, nullptr, static_cast<char*>(piece) + sizeof(Block),
                                 static_cast<uint32_t>(size - sizeof(Block)), 0, 0, 1});
  }
  // A block with the same bytes, which are not copied. It has no room for more.
  [[nodiscard]] Ptr borrow() const {
    ++lender()->users;
    return Ptr(new (pool->take(base::MemoryPool::size_for(sizeof(Block))))
                   Block{pool, nullptr, bytes, end, begin, end, 0});
  }

  [[nodiscard]] Block* lender() const { return reinterpret_cast<Block*>(bytes) - 1; }
  [[nodiscard]] size_t room() const { return capacity - end; }
  [[nodiscard]] std::string_view view() const { return {bytes + begin, end - begin}; }
  void append(std::string_view text) {
    base::copy_short(bytes + std::exchange(end, end + static_cast<uint32_t>(text.size())), text);
  }

  base::MemoryPool* pool;
  Block* next;
  char* bytes;
  uint32_t capacity;
  uint32_t begin;
  uint32_t end;
  uint32_t users;  // of its own bytes: itself and its borrowers
};

}  // namespace ketamux::net
