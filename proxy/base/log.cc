#include "proxy/base/log.h"

#include <spdlog/async_logger.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <future>
#include <iomanip>
#include <sstream>
#include <utility>

namespace ketamux::log {
namespace {

constexpr size_t kMostWaitingLines = 2048;
constexpr std::chrono::seconds kTimeToFlush(1);
// spdlog queues one text for each line, so the fields follow the message in it, as JSON. No message has this byte.
constexpr char kStartOfFields = '\n';

spdlog::level::level_enum library_level(Level level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err,
                               spdlog::level::off};
  return kLevels[static_cast<size_t>(level)];
}

// Of printable ASCII, JSON escapes just what std::quoted does.
std::string json_string(std::string_view text) { return (std::ostringstream() << std::quoted(text)).str(); }

// spdlog's own sink for stderr holds stdio's lock while it waits, and exit() may need that lock.
class StderrSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  std::atomic<uint64_t> failed_lines = 0;
  std::atomic<bool> is_json = false;
  std::promise<void> flushed;

 private:
  void sink_it_(const spdlog::details::log_msg& entry) override {
    spdlog::details::log_msg message = entry;
    const std::string_view payload(entry.payload.data(), entry.payload.size());
    const std::string_view text = payload.substr(0, payload.find(kStartOfFields));
    const bool as_json = is_json;
    const std::string shown =
        as_json ? json_string(text) + std::string(payload.substr(text.size() + 1)) : std::string(text);
    message.payload = shown;
    spdlog::memory_buf_t line;
    as_json ? json_.format(message, line) : formatter_->format(message, line);
    for (std::string_view rest(line.data(), line.size()); !rest.empty();) {
      const ssize_t written = ::write(STDERR_FILENO, rest.data(), rest.size());
      if (written < 0 && errno != EINTR) {
        ++failed_lines;
        return;
      }
      if (written > 0) rest.remove_prefix(written);
    }
  }
  void flush_() override { flushed.set_value(); }

  spdlog::pattern_formatter json_{R"({"time":"%Y-%m-%dT%H:%M:%S.%e%z","level":"%l","message":%v})"};
};

struct Output {
  Output() { sink->set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l: %v"); }

  std::shared_ptr<StderrSink> sink = std::make_shared<StderrSink>();
  std::shared_ptr<spdlog::details::thread_pool> queue;  // null until write_in_background()
  std::shared_ptr<spdlog::logger> logger = std::make_shared<spdlog::logger>("ketamux", sink);
};

// Never destroyed, because that would join a thread that may wait for stderr for ever.
Output& output() {
  static auto* const instance = new Output;
  return *instance;
}

spdlog::logger& logger() { return *output().logger; }

}  // namespace

void set_level(Level least) { logger().set_level(library_level(least)); }

void set_json(bool is_json) { output().sink->is_json = is_json; }

void write_in_background() {
  Output& out = output();
  const auto level = out.logger->level();
  out.queue = std::make_shared<spdlog::details::thread_pool>(kMostWaitingLines, 1);
  out.logger = std::make_shared<spdlog::async_logger>("ketamux", out.sink, out.queue,
                                                      spdlog::async_overflow_policy::overrun_oldest);
  out.logger->set_level(level);
}

void flush_before_exit() {
  const std::future<void> flushed = output().sink->flushed.get_future();
  logger().flush();
  flushed.wait_for(kTimeToFlush);
}

uint64_t dropped_lines() {
  const Output& out = output();
  return out.sink->failed_lines + (out.queue ? out.queue->overrun_counter() : 0);
}

void write(Level level, std::string_view message, const Fields& fields) {
  if (!logger().should_log(library_level(level))) return;
  std::string line = printable(message) + kStartOfFields;
  for (const auto& [name, value] :
       {std::pair("pool", fields.pool), {"backend", fields.backend}, {"cause", fields.cause}}) {
    if (!value.empty()) line += fmt::format(",\"{}\":{}", name, json_string(printable(value)));
  }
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
  write(Level::warning, more == 0 ? message : fmt::format("{} (and {} more since the last such line)", message, more),
        {.cause = cause_});
}

}  // namespace ketamux::log
