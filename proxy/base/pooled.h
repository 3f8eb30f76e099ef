// Objects and standard containers whose memory comes from a thread's pool, and so counts towards limits.memory.
#pragma once

#include <map>
#include <vector>

#include "proxy/base/memory_pool.h"

namespace ketamux::base {

template <typename T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator(MemoryPool& memory) : pool(&memory) {}
  template <typename Other>
  PoolAllocator(const PoolAllocator<Other>& other) : pool(other.pool) {}

  T* allocate(size_t count) { return static_cast<T*>(pool->take(size_of(count))); }
  void deallocate(T* items, size_t count) { pool->give_back(items, size_of(count)); }
  bool operator==(const PoolAllocator&) const = default;

  MemoryPool* pool;

 private:
  static size_t size_of(size_t count) {
    return MemoryPool::size_for(count * sizeof(T));  // NOLINT(bugprone-sizeof-expression): T may be a pointer
  }
};

// One object in pooled memory, for an owner that ends it by destroy().
template <typename T, typename... Arguments>
T& make(MemoryPool& pool, Arguments&&... arguments) {
  return *new (pool.take(MemoryPool::size_for(sizeof(T)))) T(std::forward<Arguments>(arguments)...);
}

template <typename T>
void destroy(MemoryPool& pool, T& object) {
  object.~T();
  pool.give_back(&object, MemoryPool::size_for(sizeof(T)));
}

template <typename T>
using PooledVector = std::vector<T, PoolAllocator<T>>;

template <typename Key, typename Value>
using PooledMap = std::map<Key, Value, std::less<>, PoolAllocator<std::pair<const Key, Value>>>;

}  // namespace ketamux::base
