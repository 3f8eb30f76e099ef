// The traffic of each key prefix (key_prefix.h). Any thread may call it.
//
// Prefixes are listed as they turn up, to a limit. After that a new one takes the place of the quietest only if it is
// clearly busier, or has a good part of all bytes, and at most once a second, so that odd keys can neither crowd
// the real ones out nor flood a monitoring system with names.
#pragma once

#include <map>
#include <mutex>

#include "conf/config.h"
#include "proxy/stats/key_prefix.h"
#include "proxy/stats/latency.h"
#include "proxy/stats/popularity.h"
#include "proxy/stats/request_record.h"

namespace ketamux::stats {

class Prefixes {
 public:
  struct Totals {
    void add(const Totals& other);

    uint64_t requests = 0;
    uint64_t hits = 0;
    uint64_t misses = 0;
    uint64_t errors = 0;
    uint64_t bytes = 0;
    double seconds = 0;
  };
  struct Row {
    std::string prefix;
    Totals totals;
    double p99_seconds;
  };
  using List = std::vector<Row>;

  // Other settings start the counts afresh.
  void configure(const conf::Prefixes& settings);
  // The request stands for `weight` of its kind.
  void add(std::string_view key, const RequestOutcome& outcome, uint64_t weight, Time now);
  // The busiest first. "(none)" has the keys with no prefix, and "(other)" those whose prefix is not listed.
  [[nodiscard]] List all() const;

 private:
  struct Group {
    void absorb(const Group& other);

    Totals totals;
    LatencyCounts latency{};
    uint64_t recent_samples = 0;
    uint64_t recent_bytes = 0;
    std::vector<std::string> numbers;  // the first few that have followed its prefix
  };
  using Groups = std::map<std::string, Group, std::less<>>;

  void age(Time now);
  Group& group_for(std::string_view key, uint64_t bytes, Time now);
  bool is_version(const KeyPrefix& prefix, Group& plain);
  Group* find_or_list(std::string_view prefix, uint64_t bytes, Time now);
  [[nodiscard]] bool is_heavy(uint64_t recent_bytes) const;
  Groups::iterator least_missed();

  mutable std::mutex mutex_;
  conf::Prefixes settings_;
  Groups listed_;
  Group none_;
  Group other_;
  Popularity<1024> candidates_{std::chrono::seconds(10)};
  Popularity<1024> bytes_of_candidates_{std::chrono::seconds(10)};
  uint64_t recent_bytes_ = 0;  // of all keys
  Time next_ageing_;
  Time next_replacement_;
};

}  // namespace ketamux::stats
