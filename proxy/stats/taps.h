// Those who watch requests live. Workers offer them what has ended, and never wait for a reader: a tap that is full
// loses records, and counts them.
#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <vector>

#include "proxy/stats/request_record.h"

namespace ketamux::stats {

class Taps {
 public:
  struct Filter {
    std::string prefix;
    std::string client;  // an address, with or without its port
    Duration slower_than{};
  };
  struct Batch {
    std::vector<RequestRecord> records;
    uint64_t lost = 0;
  };
  struct Tap {
    Filter filter;
    Batch batch;
  };
  using Handle = std::list<Tap>::iterator;

  // For the control thread.
  Handle open(Filter filter);
  Batch take(Handle tap);
  void close(Handle tap);

  // The wait from which on a request is to be looked at, by a tap or because it is slow.
  [[nodiscard]] Duration watch_after() const { return watch_after_.load(std::memory_order_relaxed); }
  void set_slow_after(Duration wait);
  // `make` gives the record, and is called only if a tap takes it.
  template <typename Make>
  void offer(std::string_view key, std::string_view client, Duration wait, Make make) {
    const std::lock_guard lock(mutex_);
    for (Tap& tap : taps_) {
      if (!is_wanted(tap.filter, key, client, wait)) continue;
      tap.batch.records.size() < kMostHeld ? tap.batch.records.push_back(make()) : void(++tap.batch.lost);
    }
  }

 private:
  static constexpr size_t kMostHeld = 2000;

  static bool is_wanted(const Filter& filter, std::string_view key, std::string_view client, Duration wait);
  void update();

  std::mutex mutex_;
  std::list<Tap> taps_;
  Duration slow_after_ = Duration::max();
  alignas(64) std::atomic<Duration> watch_after_ = Duration::max();
};

}  // namespace ketamux::stats
