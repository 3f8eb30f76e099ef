#include "proxy/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <utility>

namespace ketamux::log {
namespace {

spdlog::level::level_enum library_level(Level level) {
  constexpr std::array kLevels{spdlog::level::info, spdlog::level::warn, spdlog::level::err, spdlog::level::off};
  return kLevels[static_cast<size_t>(level)];
}

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("ketamux", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
    return made;
  }();
  return instance;
}

}  // namespace

void set_level(Level least) { logger().set_level(library_level(least)); }

void write(Level level, std::string_view message) {
  const std::string line = printable(message);
  logger().log(library_level(level), spdlog::string_view_t(line));
}

std::string printable(std::string_view bytes) {
  std::string text;
  for (const char c : bytes) {
    if (c >= ' ' && c <= '~') {
      text += c;
    } else {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return text;
}

void Throttle::submit(const std::string& message) {
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  if (now < next_) {
    ++left_out_;
    return;
  }
  next_ = now + std::chrono::seconds(10);
  const size_t more = std::exchange(left_out_, 0);
  write(Level::warning, more == 0 ? message : fmt::format("{} (and {} more since the last such line)", message, more));
}

}  // namespace ketamux::log
