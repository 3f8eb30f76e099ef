// What an operator should know of: written to the log, and kept for the dashboard.
#pragma once

#include <ctime>
#include <deque>
#include <string>

#include "proxy/base/log.h"

namespace ketamux::control {

class Events {
 public:
  struct Event {
    std::time_t time;
    log::Level level;
    std::string text;
  };

  void add(log::Level level, std::string text, const log::Fields& fields = {}) {
    log::write(level, text, fields);
    if (recent_.size() == kKept) recent_.pop_back();
    recent_.push_front({std::time(nullptr), level, std::move(text)});
  }
  // The newest first.
  [[nodiscard]] const std::deque<Event>& recent() const { return recent_; }

 private:
  static constexpr size_t kKept = 50;

  std::deque<Event> recent_;
};

}  // namespace ketamux::control
