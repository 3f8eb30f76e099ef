#include "proxy/stats/latency.h"

#include <doctest/doctest.h>

namespace ketamux::stats {
namespace {

TEST_CASE("a wait lies between the bounds of its bucket") {
  for (size_t bucket = 0; bucket + 1 < kLatencyBuckets; ++bucket) {
    CHECK(bucket_of(upper_bound_microseconds(bucket) - 1) == bucket);
    CHECK(bucket_of(upper_bound_microseconds(bucket)) == bucket + 1);
  }
  CHECK(bucket_of(0) == 0);
  CHECK(bucket_of(UINT64_MAX) == kLatencyBuckets - 1);
}

TEST_CASE("a percentile is within 15% of the wait") {
  for (uint64_t wait = 16; wait < 16'000'000; wait += wait / 50 + 1) {
    LatencyCounts counts{};
    counts[0] = 980;
    counts[bucket_of(wait)] = 15;
    counts.back() = 5;
    CHECK(std::abs(percentile_seconds(counts, 0.99) * 1e6 / static_cast<double>(wait) - 1) < 0.15);
  }
}

}  // namespace
}  // namespace ketamux::stats
