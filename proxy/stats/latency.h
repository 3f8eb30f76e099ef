// A histogram of waiting times, in buckets that double.
#pragma once

#include <bit>
#include <chrono>

#include "proxy/stats/counters.h"

namespace ketamux::stats {

// The buckets come first. The last has no upper bound.
enum class Latency : uint8_t { sum_of_microseconds = 18 };

constexpr size_t kLatencyBuckets = static_cast<size_t>(Latency::sum_of_microseconds);
constexpr uint64_t kFirstBoundMicroseconds = 64;

constexpr auto describe(Latency /*table*/) { return std::array<Description, kLatencyBuckets + 1>{}; }

constexpr double upper_bound_seconds(size_t bucket) {
  return static_cast<double>(kFirstBoundMicroseconds << bucket) / 1e6;
}

inline void record(Counters<Latency>& histogram, std::chrono::steady_clock::duration wait) {
  const auto microseconds = static_cast<uint64_t>(wait.count()) / 1000;
  histogram.add(static_cast<Latency>(
      std::min<size_t>(std::bit_width(microseconds / kFirstBoundMicroseconds), kLatencyBuckets - 1)));
  histogram.add(Latency::sum_of_microseconds, microseconds);
}

}  // namespace ketamux::stats
