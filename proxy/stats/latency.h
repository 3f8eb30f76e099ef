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

inline uint64_t microseconds_in(std::chrono::steady_clock::duration wait) {
  return static_cast<uint64_t>(wait.count()) / 1000;
}

inline size_t bucket_of(std::chrono::steady_clock::duration wait) {
  return std::min<size_t>(std::bit_width(microseconds_in(wait) / kFirstBoundMicroseconds), kLatencyBuckets - 1);
}

inline void record(Counters<Latency>& histogram, std::chrono::steady_clock::duration wait) {
  histogram.add(static_cast<Latency>(bucket_of(wait)));
  histogram.add(Latency::sum_of_microseconds, microseconds_in(wait));
}

}  // namespace ketamux::stats
