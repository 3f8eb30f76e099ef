// The memory that a config takes by itself. It comes out of limits.memory, and requests get the rest.
#pragma once

#include "conf/config.h"

namespace ketamux::conf {

struct Footprint {
  explicit Footprint(const Config& config);

  [[nodiscard]] size_t in_a_reload() const { return state + 2 * rings; }

  size_t state = 0;  // of its pools and backends in every thread, and their part of a page of /stats
  size_t rings = 0;  // at most. A reload needs as much again, for the next ones
};

// What is left of limits.memory beside `bytes` of such things. It is never less than requests need to go on.
size_t memory_for_requests(const Limits& limits, size_t bytes);
// limits.journal, less what did not fit in limits.memory.
size_t memory_for_journals(const Limits& limits, size_t bytes);
// Why the promise about memory cannot be kept with this config, or an empty text.
std::string why_too_large(const Config& config);

}  // namespace ketamux::conf
