// The keys most asked for lately, from a sample of the requests and in bounded memory.
#pragma once

#include <chrono>
#include <memory_resource>
#include <mutex>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

namespace ketamux::stats {

class HotKeys {
 public:
  using Time = std::chrono::steady_clock::time_point;
  struct Rate {
    std::string pool;
    std::string key;
    double per_second;
  };

  // The sample stands for `weight` requests.
  void add(const std::string& pool, std::string_view key, uint64_t weight, Time now);
  // Over the last 5 to 10 seconds, the hottest first.
  std::vector<Rate> top(size_t count, Time now);

 private:
  struct Count {
    uint64_t earlier = 0;
    uint64_t present = 0;
  };

  void advance(Time now);
  void drop_colder_half();

  std::mutex mutex_;
  // The table's memory is reused, so that sampling costs a request no allocation.
  std::pmr::unsynchronized_pool_resource memory_;
  std::pmr::unordered_map<std::pmr::string, Count> counts_{&memory_};  // by the pool, a line break and the key
  std::pmr::string name_;
  std::vector<decltype(counts_)::iterator> ranking_;
  Time earlier_start_;
  Time present_start_;
};

// One worker's. It takes every request while there are few, and about a thousand a second when there are many.
class KeySampler {
 public:
  KeySampler(HotKeys& keys, size_t workers) : keys_(keys), per_span_(std::max<size_t>(100 / workers, 20)) {}

  // Call it for each request, and take() if it says so.
  bool is_due() { return --countdown_ == 0; }
  void take(const std::string& pool, std::string_view key, HotKeys::Time now);

 private:
  HotKeys& keys_;
  size_t per_span_;
  uint64_t countdown_ = 1;
  uint64_t gap_ = 1;
  uint64_t mean_gap_ = 1;
  HotKeys::Time span_start_;
  uint64_t requests_in_span_ = 0;
  std::minstd_rand random_;
};

}  // namespace ketamux::stats
