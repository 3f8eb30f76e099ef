// Chooses the requests of one worker from which hot keys and prefixes are counted. It takes every one while there are
// few, and through a burst. Of steady, heavy traffic it takes about a thousand a second, each standing for many.
#pragma once

#include <random>
#include <utility>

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
  static constexpr std::chrono::milliseconds kSpan{100};

  [[gnu::noinline]] void begin_span(Time now) {
    const auto spans = static_cast<uint64_t>((now - std::exchange(span_ends_, now + kSpan)) / kSpan + 1);
    const uint64_t requests = std::exchange(requests_in_span_, 0);
    spare_ = std::min(spare_ + spans * per_span_ - std::min(requests, spans * per_span_), most_spare_);
    mean_gap_ = 1 + requests / spans / per_span_;
    if (countdown_ > 2 * mean_gap_) draw_gap();
  }

  [[gnu::noinline]] uint32_t take() {
    const uint64_t weight = gap_;
    requests_in_span_ += weight;
    if (requests_in_span_ > per_span_ && spare_ != 0) --spare_;
    mean_gap_ = std::max(mean_gap_, requests_in_span_ / per_span_);  // a rush is thinned out before its span ends
    draw_gap();
    return static_cast<uint32_t>(weight);
  }

  // At random, so that no rhythm in the traffic can hide a key.
  void draw_gap() { countdown_ = gap_ = spare_ != 0 ? 1 : 1 + random_() % (2 * mean_gap_ - 1); }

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
