#include "proxy/stats/sampler.h"

#include <utility>

namespace ketamux::stats {
namespace {

constexpr auto kSpan = std::chrono::milliseconds(100);

}  // namespace

void Sampler::begin_span(Time now) {
  const auto spans = static_cast<uint64_t>((now - std::exchange(span_ends_, now + kSpan)) / kSpan + 1);
  const uint64_t requests = std::exchange(requests_in_span_, 0);
  spare_ = std::min(spare_ + spans * per_span_ - std::min(requests, spans * per_span_), most_spare_);
  mean_gap_ = 1 + requests / spans / per_span_;
  if (countdown_ > 2 * mean_gap_) draw_gap();
}

uint32_t Sampler::take() {
  const uint64_t weight = gap_;
  requests_in_span_ += weight;
  if (requests_in_span_ > per_span_ && spare_ != 0) --spare_;
  mean_gap_ = std::max(mean_gap_, requests_in_span_ / per_span_);  // a rush is thinned out before its span ends
  draw_gap();
  return static_cast<uint32_t>(weight);
}

// At random, so that no rhythm in the traffic can hide a key.
void Sampler::draw_gap() { countdown_ = gap_ = spare_ != 0 ? 1 : 1 + random_() % (2 * mean_gap_ - 1); }

}  // namespace ketamux::stats
