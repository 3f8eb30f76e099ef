// The log, on stderr. Whatever bytes a message holds, it stays one line of text.
#pragma once

#include <fmt/core.h>

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace ketamux::log {

enum class Level { debug, info, warning, error, off };

// What a message is about, for a program that reads the log. The message says it too.
struct Fields {
  std::string_view pool;
  std::string_view backend;
  std::string_view cause;
};

void set_level(Level least);
// Each line is then an object, with `time`, `level`, `message`, and the fields that are not empty.
void set_json(bool is_json);
void write(Level level, std::string_view message, const Fields& fields = {});

// From now on no caller waits for stderr: lines go through a bounded queue, in which the oldest make way. Call it once,
// before other threads log.
void write_in_background();
// Waits until the queue is written, or for a second. Call it once.
void flush_before_exit();
// Those that made way, and those that stderr refused.
uint64_t dropped_lines();

// Writes bytes outside printable ASCII as \xNN.
std::string printable(std::string_view bytes);

template <typename... Arguments>
void debug(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::debug, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::info, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
void warn(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::warning, fmt::format(format, std::forward<Arguments>(arguments)...));
}

// For a warning that others can cause at will: one line in ten seconds, which counts those left out.
class Throttle {
 public:
  Throttle() = default;
  explicit Throttle(std::string_view cause) : cause_(cause) {}

  template <typename... Arguments>
  void warn(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    submit(fmt::format(format, std::forward<Arguments>(arguments)...));
  }

 private:
  void submit(const std::string& message);

  std::string cause_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_;
  size_t left_out_ = 0;
};

// So that a frequent cause does not hide a rare one. Causes are the program's own texts, and so are few.
class ThrottleByCause {
 public:
  Throttle& of(std::string_view cause) {
    const std::lock_guard lock(mutex_);
    return throttles_.try_emplace(std::string(cause), cause).first->second;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Throttle> throttles_;
};

}  // namespace ketamux::log
