// The process's descriptors and heap.
#pragma once

#include "conf/config.h"
#include "proxy/base/memory_budget.h"
#include "proxy/net/loop.h"

namespace ketamux::process {

// Keeps the highest descriptor numbers from clients, so that backends and the admin port can always be served.
class DescriptorReserve {
 public:
  explicit DescriptorReserve(const conf::Config& config) { fit(config); }

  // Raises the process's limit as far as it may, and warns if the config needs more.
  void fit(const conf::Config& config);

  // The kernel hands out the lowest free number, so a high one means that few are left.
  [[nodiscard]] bool holds(int fd) const;

 private:
  std::atomic<size_t> size_;
};

// Gives freed memory back to the system, which malloc by itself does only at the top of the heap.
class HeapTrimmer {
 public:
  HeapTrimmer(net::Loop& loop, const base::MemoryBudget& budget);

 private:
  void tick();

  const base::MemoryBudget& budget_;
  size_t releases_ = 0;
  std::unique_ptr<net::Timer> timer_;
};

}  // namespace ketamux::process
