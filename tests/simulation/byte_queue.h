// Bytes that are added at the back and taken from the front, without moving the rest each time.
#pragma once

#include <string>
#include <utility>

namespace ketamux::simulation {

class ByteQueue {
 public:
  [[nodiscard]] std::string_view view() const { return std::string_view(bytes_).substr(taken_); }
  [[nodiscard]] size_t size() const { return bytes_.size() - taken_; }

  void append(std::string_view bytes) {
    if (taken_ > 2 * size()) bytes_.erase(0, std::exchange(taken_, 0));
    bytes_ += bytes;
  }
  // Views stay good until the next append.
  void drop(size_t count) { taken_ += count; }

 private:
  std::string bytes_;
  size_t taken_ = 0;
};

}  // namespace ketamux::simulation
