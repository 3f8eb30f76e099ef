// A histogram of waiting times from 16 us to 16.8 s. Each doubling has three buckets, as in 16, 20, 26 and 32.
#pragma once

#include <bit>
#include <chrono>
#include <cmath>

#include "proxy/stats/counters.h"

namespace ketamux::stats {

// The buckets come first. The last has no upper bound.
enum class Latency : uint8_t { sum_of_microseconds = 62 };

constexpr size_t kLatencyBuckets = static_cast<size_t>(Latency::sum_of_microseconds);
using LatencyCounts = std::array<uint64_t, kLatencyBuckets>;

constexpr auto describe(Latency /*table*/) { return std::array<Description, kLatencyBuckets + 1>{}; }

constexpr uint64_t upper_bound_microseconds(size_t bucket) {
  return std::array<uint64_t, 3>{16, 20, 26}[bucket % 3] << bucket / 3;
}

constexpr double upper_bound_seconds(size_t bucket) {
  return static_cast<double>(upper_bound_microseconds(bucket)) / 1e6;
}

inline uint64_t microseconds_in(std::chrono::steady_clock::duration wait) {
  return static_cast<uint64_t>(wait.count()) / 1000;
}

// A float's exponent and the next three bits count the eighths of each doubling. Its buckets take 2, 3 and 3 of them.
constexpr size_t bucket_of(uint64_t microseconds) {
  const auto thirds = [](uint64_t number) {
    return (3 * (std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(number))) >> 20) + 2) / 8;
  };
  constexpr uint64_t kLeast = upper_bound_microseconds(0) - 1;
  constexpr uint64_t kMost = upper_bound_microseconds(kLatencyBuckets - 2);
  return thirds(std::min(std::max(microseconds, kLeast), kMost)) - thirds(kLeast);
}

inline void record(Counters<Latency>& histogram, std::chrono::steady_clock::duration wait) {
  histogram.add(static_cast<Latency>(bucket_of(microseconds_in(wait))));
  histogram.add(Latency::sum_of_microseconds, microseconds_in(wait));
}

// The geometric middle of the bucket that it lies in, which is within 15% of all of that bucket.
inline double percentile_seconds(const LatencyCounts& counts, double part) {
  double left = 0;
  for (const uint64_t count : counts) left += part * static_cast<double>(count);
  size_t bucket = 0;
  while (bucket + 1 < kLatencyBuckets && (left -= static_cast<double>(counts[bucket])) > 0) ++bucket;
  if (bucket == 0) return upper_bound_seconds(0);
  return std::sqrt(upper_bound_seconds(bucket - 1) * upper_bound_seconds(bucket));
}

}  // namespace ketamux::stats
