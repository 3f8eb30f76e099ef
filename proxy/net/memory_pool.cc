#include "proxy/net/memory_pool.h"

#include <utility>

namespace ketamux::net {

#ifdef __SANITIZE_ADDRESS__
constexpr bool kKeepsPieces = false;  // reuse would hide a use after free
#else
constexpr bool kKeepsPieces = true;
#endif

MemoryPool::MemoryPool(size_t most_kept) : most_kept_(kKeepsPieces ? most_kept : 0) {}

void MemoryPool::drop_kept() {
  for (Spare*& first : shelves_) {
    while (first != nullptr) ::operator delete(std::exchange(first, first->next));
  }
  kept_ = 0;
}

}  // namespace ketamux::net
