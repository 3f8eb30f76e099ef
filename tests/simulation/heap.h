// Counts the heap that the proxy's workers really hold, by replacing operator new. Under a sanitizer it counts nothing.
#pragma once

#include <cstddef>
#include <utility>

namespace ketamux::simulation {

// While one lives, what is allocated is or is not put down to the workers, whoever frees it.
class HeapCharge {
 public:
  explicit HeapCharge(bool to_workers) : outer_(std::exchange(is_on, to_workers)) {}
  ~HeapCharge() { is_on = outer_; }
  HeapCharge(const HeapCharge&) = delete;
  HeapCharge& operator=(const HeapCharge&) = delete;

  static inline bool is_on = false;
  static inline size_t bytes = 0;

 private:
  bool outer_;
};

}  // namespace ketamux::simulation
