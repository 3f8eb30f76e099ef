// One request that has ended, as an operator is shown it. It never holds a value.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "proxy/stats/counters.h"

namespace ketamux::stats {

using Time = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;

struct RequestOutcome {
  std::string_view result;  // one of the program's own words
  bool is_hit = false;
  bool is_error = false;
  std::optional<Miss> miss;
  size_t bytes = 0;  // of the value that was sent or returned
  Duration wait{};
};

struct RequestRecord {
  std::chrono::system_clock::time_point time;
  std::string client;
  std::string_view command;
  std::string key;
  std::string pool;
  uint64_t server;  // a ServerId, or 0 if none was asked
  RequestOutcome outcome;
};

}  // namespace ketamux::stats
