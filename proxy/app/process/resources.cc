#include "proxy/app/process/resources.h"

#include <malloc.h>
#include <sys/resource.h>

#include "proxy/base/log.h"

namespace ketamux::process {
namespace {

constexpr std::chrono::seconds kTrimInterval(1);

rlimit descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

}  // namespace

void DescriptorReserve::fit(const conf::Config& config) {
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

bool DescriptorReserve::holds(int fd) const {
  const size_t limit = descriptor_limit().rlim_cur;  // it can be changed from outside
  return static_cast<size_t>(fd) >= limit - std::min(size_.load(), limit / 3);
}

HeapTrimmer::HeapTrimmer(net::Loop& loop, const base::MemoryBudget& budget)
    : budget_(budget), timer_(loop.make_timer([this] { tick(); })) {
  // One heap, so that what one thread frees another can use; the pools keep its lock off the request path. Fixed
  // thresholds, because malloc's own grow with every large value.
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  timer_->start(kTrimInterval);
}

void HeapTrimmer::tick() {
  const size_t releases = budget_.releases;
  if (std::exchange(releases_, releases) != releases) malloc_trim(0);
  timer_->start(kTrimInterval);
}

}  // namespace ketamux::process
