// A short list that needs no heap.
#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>

namespace ketamux::ring {

template <typename T, size_t capacity>
class Few {
 public:
  Few() {}  // NOLINT(modernize-use-equals-default): a defaulted one would zero the items in `Few{}`

  void push_back(const T& item) {
    assert(size_ < capacity);
    items_[size_++] = item;
  }

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] const T* begin() const { return items_.data(); }
  [[nodiscard]] const T* end() const { return items_.data() + size_; }
  T& operator[](size_t index) { return items_[index]; }
  const T& operator[](size_t index) const { return items_[index]; }
  [[nodiscard]] bool contains(const T& item) const { return std::find(begin(), end(), item) != end(); }

 private:
  std::array<T, capacity> items_;
  size_t size_ = 0;
};

}  // namespace ketamux::ring
