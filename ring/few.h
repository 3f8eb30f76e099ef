// A short list that needs no heap. Its spare room is neither initialised nor copied.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <memory>
#include <type_traits>

namespace ketamux::ring {

template <typename T, size_t capacity>
class Few {
 public:
  Few() {}  // NOLINT(modernize-use-equals-default): the union has no constructor of its own
  Few(const Few& other) { *this = other; }
  Few& operator=(const Few& other) {
    if (&other == this) return *this;
    clear();
    for (const T& item : other) push_back(item);
    return *this;
  }
  ~Few() = default;

  void push_back(const T& item) {
    assert(size_ < capacity);
    std::construct_at(&items_[size_++], item);
  }
  void clear() { size_ = 0; }

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] const T* begin() const { return items_; }
  [[nodiscard]] const T* end() const { return items_ + size_; }
  [[nodiscard]] const T* data() const { return items_; }
  T& operator[](size_t index) { return items_[index]; }
  const T& operator[](size_t index) const { return items_[index]; }
  [[nodiscard]] bool contains(const T& item) const { return std::find(begin(), end(), item) != end(); }

 private:
  static_assert(std::is_trivially_destructible_v<T>);

  union {
    T items_[capacity];  // NOLINT(*-avoid-c-arrays): its items begin their lives one by one
  };
  size_t size_ = 0;
};

}  // namespace ketamux::ring
