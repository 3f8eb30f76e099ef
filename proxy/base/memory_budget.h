// The memory that all workers' requests and replies may take together.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

namespace ketamux::base {

struct MemoryBudget {
  MemoryBudget(size_t bytes, size_t threads)
      : limit(bytes),
        step(std::min(size_t{512} << 10, bytes / 16 / threads)),
        kept_per_thread((size_t{12} << 20) / threads) {}

  std::atomic<size_t> limit;  // limits.memory, less what the config takes: see conf/footprint.h
  const size_t step;          // a thread reports its use in changes this large, so that threads seldom write here
  const size_t kept_per_thread;
  std::atomic<size_t> used = 0;
  std::atomic<size_t> tls_at_rest = 0;  // the part of that which stays for as long as its connections do
  std::atomic<size_t> releases = 0;     // reports of a fall in use
  std::atomic<size_t> shortages = 0;    // times that a client had to wait for memory
  std::atomic<bool> margin_taken = false;
};

// Keeps others from the memory that is going to be taken when this ends.
class Reservation {
 public:
  Reservation(MemoryBudget& budget, size_t bytes) : budget_(budget), bytes_(bytes) { budget_.used += bytes_; }
  ~Reservation() { budget_.used -= bytes_; }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

 private:
  MemoryBudget& budget_;
  size_t bytes_;
};

}  // namespace ketamux::base
