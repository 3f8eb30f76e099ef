// The keys with the most requests and the most bytes lately, from a sample of the requests and in bounded memory.
#pragma once

#include <chrono>
#include <memory_resource>
#include <mutex>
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
    double bytes_per_second;
  };

  // The sample stands for `weight` requests.
  void add(const std::string& pool, std::string_view key, uint64_t weight, uint64_t bytes, Time now);
  // Over the last 5 to 10 seconds, the highest `by` first.
  std::vector<Rate> top(size_t count, double Rate::*by, Time now);

 private:
  struct Windows {
    [[nodiscard]] uint64_t sum() const { return earlier + present; }

    uint64_t earlier = 0;
    uint64_t present = 0;
  };
  struct Count {
    Windows requests;
    Windows bytes;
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

}  // namespace ketamux::stats
