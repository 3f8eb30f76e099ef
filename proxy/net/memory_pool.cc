#include "proxy/net/memory_pool.h"

#include <utility>

namespace ketamux::net {

#ifdef __SANITIZE_ADDRESS__
constexpr bool kKeepsPieces = false;  // reuse would hide a use after free
#else
constexpr bool kKeepsPieces = true;
#endif

MemoryPool::MemoryPool(MemoryBudget& budget) : budget_(budget), most_kept_(kKeepsPieces ? budget.kept_per_thread : 0) {}

MemoryPool::~MemoryPool() {
  report();
  for (Spare*& first : shelves_) {
    while (first != nullptr) ::operator delete(std::exchange(first, first->next));
  }
}

void MemoryPool::report() {
  if (in_use_ < reported_) ++budget_.releases;
  budget_.used += in_use_ - std::exchange(reported_, in_use_);
}

}  // namespace ketamux::net
