// The process's descriptors and heap.
#pragma once

#include <malloc.h>
#include <sys/resource.h>

#include "conf/config.h"
#include "proxy/base/log.h"
#include "proxy/base/memory_budget.h"
#include "proxy/net/loop.h"

namespace ketamux::process {

// Keeps the highest descriptor numbers from clients, so that backends and the admin port can always be served.
class DescriptorReserve {
 public:
  explicit DescriptorReserve(const conf::Config& config) { fit(config); }

  // Raises the process's limit as far as it may, and warns if the config needs more.
  void fit(const conf::Config& config) {
    size_ = config.backend_count() * (config.threads + 1) + 32;
    rlimit limit = descriptor_limit();
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    const size_t fixed = 16 + config.listeners().size() + 4 * config.threads;
    const size_t needed = config.limits.clients + fixed + 2 * size_;
    if (descriptor_limit().rlim_cur < needed) {
      log::warn(
          "the limit on open files is {}, and limits.clients of {} needs {}: raise it with ulimit -n or LimitNOFILE",
          descriptor_limit().rlim_cur, config.limits.clients, needed);
    }
  }

  // The kernel hands out the lowest free number, so a high one means that few are left.
  [[nodiscard]] bool holds(int fd) const {
    const size_t limit = descriptor_limit().rlim_cur;  // it can be changed from outside
    return static_cast<size_t>(fd) >= limit - std::min(size_.load(), limit / 3);
  }

 private:
  static rlimit descriptor_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit;
  }

  std::atomic<size_t> size_;
};

// Gives freed memory back to the system, which malloc by itself does only at the top of the heap.
class HeapTrimmer {
 public:
  HeapTrimmer(net::Loop& loop, const base::MemoryBudget& budget)
      : budget_(budget), timer_(loop.make_timer([this] { tick(); })) {
    // One heap, so that what one thread frees another can use; the pools keep its lock off the request path. Fixed
    // thresholds, because malloc's own grow with every large value.
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    timer_->start(kTrimInterval);
  }

 private:
  static constexpr std::chrono::seconds kTrimInterval{1};
  static constexpr size_t kTicksUntilTrim = 5;  // for what reloads and pages free, which the budget does not see

  void tick() {
    const size_t releases = budget_.releases;
    if (std::exchange(releases_, releases) != releases || ++ticks_ % kTicksUntilTrim == 0) malloc_trim(0);
    timer_->start(kTrimInterval);
  }

  const base::MemoryBudget& budget_;
  size_t releases_ = 0;
  size_t ticks_ = 0;
  std::unique_ptr<net::Timer> timer_;
};

}  // namespace ketamux::process
