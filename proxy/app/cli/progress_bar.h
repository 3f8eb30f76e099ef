// What a command shows while it waits.
#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <set>
#include <string>

namespace ketamux::cli {

// On a terminal it rewrites one line. Elsewhere it adds a line every few seconds.
class ProgressBar {
 public:
  ~ProgressBar() { clear(); }

  void show(const std::string& line) {
    const auto now = std::chrono::steady_clock::now();
    if (!is_terminal_ && now < next_line_) return;
    next_line_ = now + std::chrono::seconds(2);
    clear();
    // A line that wrapped could not be cleared, so wrapping is off meanwhile.
    is_terminal_ ? fmt::print(stderr, "\033[?7l{}\033[?7h", line) : fmt::print(stderr, "{}\n", line);
  }
  void warn(const std::string& text) {
    if (!warnings_.insert(text).second) return;
    clear();
    fmt::print(stderr, "warning: {}\n", text);
  }

 private:
  void clear() const { std::fputs(is_terminal_ ? "\r\033[K" : "", stderr); }

  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  std::chrono::steady_clock::time_point next_line_;
  std::set<std::string> warnings_;
};

}  // namespace ketamux::cli
