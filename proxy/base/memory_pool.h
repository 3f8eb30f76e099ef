// One thread's memory for requests and buffers. Freed pieces are kept, so that steady traffic never calls malloc.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <new>

#include "proxy/base/memory_budget.h"
#include "ring/prefetch.h"

namespace ketamux::base {

// Starts to load a small piece that is needed soon. Null is allowed.
inline void prefetch(const void* piece) {
#pragma GCC unroll 5
  for (uintptr_t line = 0; line <= 256; line += 64) {
    ring::prefetch_line(
        reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(piece) + line));  // NOLINT(*-int-to-ptr)
  }
}

class MemoryPool {
 public:
  explicit MemoryPool(MemoryBudget& budget);
  ~MemoryPool();
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;

  // The size to ask for, to get at least `bytes`.
  static size_t size_for(size_t bytes) {
    if (bytes <= kLargestFine) return (bytes + kFineStep - 1) / kFineStep * kFineStep;
    return bytes > kLargestKept ? bytes : std::bit_ceil(bytes);
  }

  // Counts memory that is going to be taken later, or that comes from elsewhere.
  void charge(size_t size) {
    in_use_ += size;
    if (in_use_ > report_above_) report();
  }
  void discharge(size_t size) {
    in_use_ -= size;
    if (in_use_ < report_below_) report();
  }

  void* take(size_t size) {
    charge(size);
    if (size > kLargestKept || shelf(size) == nullptr) return allocate(size);
    Spare* const spare = shelf(size);
    shelf(size) = spare->below.front();
    prefetch(spare->below.back());
    kept_ -= size;
    return spare;
  }

  void give_back(void* piece, size_t size) {
    discharge(size);
    if (size > kLargestKept || kept_ + size > most_kept_) return deallocate(piece, size);
    Spare*& top = shelf(size);
    top = top == nullptr ? new (piece) Spare{} : new (piece) Spare{{top, top->below[0], top->below[1], top->below[2]}};
    kept_ += size;
  }

  [[nodiscard]] size_t in_use() const { return in_use_; }
  // What is left of the budget. The pool never refuses: its users look before they take.
  [[nodiscard]] size_t free() const {
    const size_t used = budget_.used.load(std::memory_order_relaxed) + in_use_ - reported_;
    const size_t limit = budget_.limit.load(std::memory_order_relaxed);
    return used < limit ? limit - used : 0;
  }
  [[nodiscard]] MemoryBudget& budget() const { return budget_; }

 private:
  // Small pieces are many, and fit closely so that more of them stay in the cache.
  static constexpr size_t kFineStep = 32;
  static constexpr size_t kLargestFine = 1024;
  static constexpr size_t kLargestKept = size_t{256} << 10;

  // It knows the next few on its shelf, so that each can be loaded well before it is taken.
  struct Spare {
    std::array<Spare*, 4> below;
  };
  static_assert(sizeof(Spare) <= kFineStep);

  [[gnu::cold]] static void* allocate(size_t size);
  [[gnu::cold]] static void deallocate(void* piece, size_t size);
  [[gnu::cold]] void report();
  Spare*& shelf(size_t size) {
    return shelves_[size <= kLargestFine ? size / kFineStep : kLargestFine / kFineStep + std::countr_zero(size)];
  }

  std::array<Spare*, kLargestFine / kFineStep + std::bit_width(kLargestKept)> shelves_{};
  MemoryBudget& budget_;
  size_t in_use_ = 0;
  size_t reported_ = 0;
  size_t report_above_ = budget_.step;
  size_t report_below_ = 0;
  size_t kept_ = 0;
  size_t most_kept_;
};

}  // namespace ketamux::base
