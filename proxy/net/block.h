// A piece of pooled memory that holds a run of bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "proxy/base/memory_pool.h"

namespace ketamux::net {

// The bytes follow the header.
struct Block {
  struct Release {
    void operator()(Block* block) const { block->pool->give_back(block, sizeof(Block) + block->capacity); }
  };
  using Ptr = std::unique_ptr<Block, Release>;

  static Ptr make(base::MemoryPool& pool, size_t least_capacity) {
    const size_t size = base::MemoryPool::size_for(sizeof(Block) + least_capacity);
    return Ptr(new (pool.take(size)) Block{&pool, nullptr, static_cast<uint32_t>(size - sizeof(Block)), 0, 0});
  }

  char* bytes() { return reinterpret_cast<char*>(this + 1); }
  [[nodiscard]] size_t room() const { return capacity - end; }
  std::string_view view() { return {bytes() + begin, end - begin}; }
  void append(std::string_view text) {
    std::copy(text.begin(), text.end(), bytes() + end);
    end += static_cast<uint32_t>(text.size());
  }

  base::MemoryPool* pool;
  Block* next;
  uint32_t capacity;
  uint32_t begin;
  uint32_t end;
};

}  // namespace ketamux::net
