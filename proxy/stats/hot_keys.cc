#include "proxy/stats/hot_keys.h"

#include <algorithm>
#include <utility>

namespace ketamux::stats {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostKeys = 2048;
constexpr auto kWindow = 5s;
constexpr auto kSpan = 100ms;

}  // namespace

void HotKeys::add(const std::string& pool, std::string_view key, uint64_t weight, Time now) {
  const std::lock_guard lock(mutex_);
  advance(now);
  if (counts_.size() == kMostKeys) drop_colder_half();
  counts_[name_.assign(pool).append(1, '\n').append(key)].present += weight;
}

std::vector<HotKeys::Rate> HotKeys::top(size_t count, Time now) {
  const std::lock_guard lock(mutex_);
  advance(now);
  const double seconds = std::max(std::chrono::duration<double>(now - earlier_start_).count(), 1.0);
  std::vector<Rate> rates;
  for (const auto& [name, seen] : counts_) {
    const size_t cut = name.find('\n');
    rates.push_back({std::string(name, 0, cut), std::string(name, cut + 1, name.size()),
                     static_cast<double>(seen.earlier + seen.present) / seconds});
  }
  std::ranges::sort(rates, std::greater(), &Rate::per_second);
  rates.resize(std::min(count, rates.size()));
  return rates;
}

void HotKeys::advance(Time now) {
  if (counts_.empty() || now - present_start_ >= 2 * kWindow) {
    counts_.clear();
    earlier_start_ = present_start_ = now;
  } else if (now - present_start_ >= kWindow) {
    earlier_start_ = std::exchange(present_start_, present_start_ + kWindow);
    std::erase_if(counts_, [](const auto& entry) { return entry.second.present == 0; });
    for (auto& entry : counts_) entry.second.earlier = std::exchange(entry.second.present, 0);
  }
}

void HotKeys::drop_colder_half() {
  ranking_.clear();
  for (auto it = counts_.begin(); it != counts_.end(); ++it) ranking_.push_back(it);
  const auto middle = ranking_.begin() + kMostKeys / 2;
  std::nth_element(ranking_.begin(), middle, ranking_.end(), [](const auto& a, const auto& b) {
    return a->second.earlier + a->second.present < b->second.earlier + b->second.present;
  });
  std::for_each(ranking_.begin(), middle, [this](const auto& entry) { counts_.erase(entry); });
}

void KeySampler::take(const std::string& pool, std::string_view key, HotKeys::Time now) {
  keys_.add(pool, key, gap_, now);
  requests_in_span_ += gap_;
  if (const auto spans = static_cast<uint64_t>((now - span_start_) / kSpan); now > span_start_ && spans != 0) {
    mean_gap_ = 1 + std::exchange(requests_in_span_, 0) / spans / per_span_;
    span_start_ = now;
  }
  mean_gap_ = std::max(mean_gap_, requests_in_span_ / per_span_);  // a burst is thinned out before its span ends
  // A random gap, so that no rhythm in the traffic can hide a key.
  countdown_ = gap_ = 1 + random_() % (2 * mean_gap_ - 1);
}

}  // namespace ketamux::stats
