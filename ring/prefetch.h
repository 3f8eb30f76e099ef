#pragma once

namespace ketamux::ring {

// Starts to load the cache line at an address, which need not be valid.
inline void prefetch_line(const void* address) {
  __builtin_prefetch(address);
  // GCC drops the calls of a function that only prefetches, as it has no effect.
  asm volatile("");
}

}  // namespace ketamux::ring
