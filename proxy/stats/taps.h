// Those who watch requests live. Workers offer them what has ended, and never wait for a reader: a tap that is full
// loses records, and counts them.
#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <utility>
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

  // These three are for the control thread.
  Handle open(Filter filter) {
    const std::lock_guard lock(mutex_);
    const auto tap = taps_.insert(taps_.end(), {std::move(filter)});
    update();
    return tap;
  }
  Batch take(Handle tap) {
    const std::lock_guard lock(mutex_);
    return std::exchange(tap->batch, {});
  }
  void close(Handle tap) {
    const std::lock_guard lock(mutex_);
    taps_.erase(tap);
    update();
  }

  // The wait from which on a request is to be looked at, by a tap or because it is slow.
  [[nodiscard]] Duration watch_after() const { return watch_after_.load(std::memory_order_relaxed); }
  void set_slow_after(Duration wait) {
    const std::lock_guard lock(mutex_);
    slow_after_ = wait;
    update();
  }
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

  static bool is_wanted(const Filter& filter, std::string_view key, std::string_view client, Duration wait) {
    if (wait < filter.slower_than || !key.starts_with(filter.prefix)) return false;
    std::string_view host = client.substr(0, client.rfind(':'));
    if (host.starts_with('[') && !filter.client.starts_with('[')) host = host.substr(1, host.size() - 2);
    return filter.client.empty() || filter.client == client || filter.client == host;
  }

  void update() {
    Duration least = slow_after_;
    for (const Tap& tap : taps_) least = std::min(least, tap.filter.slower_than);
    watch_after_ = least;
  }

  std::mutex mutex_;
  std::list<Tap> taps_;
  Duration slow_after_ = Duration::max();
  alignas(64) std::atomic<Duration> watch_after_ = Duration::max();
};

}  // namespace ketamux::stats
