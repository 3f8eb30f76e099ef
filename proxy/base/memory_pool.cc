#include "proxy/base/memory_pool.h"

#include <sys/mman.h>

#include <utility>

namespace ketamux::base {

#ifdef __SANITIZE_ADDRESS__
constexpr bool kKeepsPieces = false;  // reuse would hide a use after free
#else
constexpr bool kKeepsPieces = true;
#endif
constexpr size_t kHugePage = size_t{2} << 20;

MemoryPool::MemoryPool(MemoryBudget& budget) : budget_(budget), most_kept_(kKeepsPieces ? budget.kept_per_thread : 0) {}

MemoryPool::~MemoryPool() {
  report();
  for (Spare*& first : shelves_) {
    while (first != nullptr) ::operator delete(std::exchange(first, first->below.front()));
  }
}

// A very large piece has its own mapping, so that it leaves no hole in the heap. Huge pages spare it most page faults.
void* MemoryPool::allocate(size_t size) {
  if (size < kHugePage) return ::operator new(size);
  void* const piece = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (piece == MAP_FAILED) throw std::bad_alloc();
  madvise(piece, size, MADV_HUGEPAGE);
  return piece;
}

void MemoryPool::deallocate(void* piece, size_t size) {
  if (size < kHugePage) return ::operator delete(piece);
  munmap(piece, size);
}

void MemoryPool::report() {
  if (in_use_ < reported_) ++budget_.releases;
  budget_.used += in_use_ - std::exchange(reported_, in_use_);
  report_above_ = reported_ + budget_.step;
  report_below_ = reported_ - std::min(reported_, budget_.step);
}

}  // namespace ketamux::base
