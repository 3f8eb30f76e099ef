// The traffic of each key prefix: a key up to its first separator. Any thread may call it.
//
// Prefixes are listed as they turn up, to a limit. After that a new one takes the place of the quietest only if it is
// clearly busier, and at most once a second, so that odd keys can neither crowd the real ones out nor flood a
// monitoring system with names.
#pragma once

#include <map>
#include <mutex>

#include "conf/config.h"
#include "proxy/stats/latency.h"
#include "proxy/stats/popularity.h"
#include "proxy/stats/request_record.h"

namespace ketamux::stats {

class Prefixes {
 public:
  struct Totals {
    void add(const Totals& other);
    // The bound of the bucket that it lies in.
    [[nodiscard]] double percentile_seconds(double part) const;

    uint64_t requests = 0;
    uint64_t hits = 0;
    uint64_t misses = 0;
    uint64_t errors = 0;
    uint64_t bytes = 0;
    double seconds = 0;
    std::array<uint64_t, kLatencyBuckets> latency{};
  };
  using List = std::vector<std::pair<std::string, Totals>>;

  // Other settings start the counts afresh.
  void configure(const conf::Prefixes& settings);
  // The request stands for `weight` of its kind.
  void add(std::string_view key, const RequestOutcome& outcome, uint64_t weight, Time now);
  // The busiest first. "(none)" has the keys with no prefix, and "(other)" those whose prefix is not listed.
  [[nodiscard]] List all() const;

 private:
  struct Listed {
    Totals totals;
    uint64_t recent_samples = 0;
  };

  Totals& totals_for(std::string_view prefix, Time now);
  bool makes_room_for(std::string_view prefix, Time now);

  mutable std::mutex mutex_;
  conf::Prefixes settings_;
  std::map<std::string, Listed, std::less<>> listed_;
  Totals none_;
  Totals other_;
  Popularity<1024> candidates_{std::chrono::seconds(10)};
  Time next_ageing_;
  Time next_replacement_;
};

}  // namespace ketamux::stats
