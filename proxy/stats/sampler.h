// Chooses the requests of one worker from which hot keys and prefixes are counted. It takes every one while there are
// few, and through a burst. Of steady, heavy traffic it takes about a thousand a second, each standing for many.
#pragma once

#include <random>

#include "proxy/stats/request_record.h"

namespace ketamux::stats {

class Sampler {
 public:
  explicit Sampler(size_t workers)
      : per_span_(std::max<size_t>(100 / workers, 20)), most_spare_(200 * per_span_), spare_(most_spare_) {}

  // Call it now and then, so that a long gap which was drawn in a rush does not outlast it.
  void keep_up(Time now) {
    if (now >= span_ends_) begin_span(now);
  }
  // Call it for each request. Returns how many that one stands for, or 0.
  uint32_t weight() { return --countdown_ == 0 ? take() : 0; }

 private:
  void begin_span(Time now);
  uint32_t take();
  void draw_gap();

  uint64_t per_span_;
  uint64_t most_spare_;
  uint64_t spare_;  // samples that earlier spans did not use
  uint64_t countdown_ = 1;
  uint64_t gap_ = 1;
  uint64_t mean_gap_ = 1;
  Time span_ends_;
  uint64_t requests_in_span_ = 0;
  std::minstd_rand random_;
};

}  // namespace ketamux::stats
