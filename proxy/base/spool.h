// Records that are all written and then read once, in order. Beyond 64 KiB they go to a nameless file in the folder for
// temporary files, so its memory is the same for any number.
#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace ketamux::base {

class Spool {
 public:
  // Of less than 64 KiB.
  void add(std::string_view record);
  // It lasts until the next call. Nothing at the end, or after an error.
  std::optional<std::string_view> next();

  [[nodiscard]] size_t size() const { return added_; }
  [[nodiscard]] bool is_used_up() const { return taken_ == added_ || !error_.empty(); }
  // Why records are lost, or nothing.
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  void spill();
  void refill();

  std::string buffer_;
  size_t read_at_ = 0;
  size_t added_ = 0;
  size_t taken_ = 0;
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};
  std::string error_;
};

}  // namespace ketamux::base
