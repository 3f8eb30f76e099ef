#include "proxy/stats/hot_keys.h"

#include <algorithm>
#include <utility>

namespace ketamux::stats {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostKeys = 2048;
constexpr auto kWindow = 5s;

}  // namespace

void HotKeys::add(const std::string& pool, std::string_view key, uint64_t weight, uint64_t bytes, Time now) {
  const std::lock_guard lock(mutex_);
  advance(now);
  if (counts_.size() == kMostKeys) drop_colder_half();
  Count& count = counts_[name_.assign(pool).append(1, '\n').append(key)];
  count.requests.present += weight;
  count.bytes.present += weight * bytes;
}

std::vector<HotKeys::Rate> HotKeys::top(size_t count, double Rate::*by, Time now) {
  const std::lock_guard lock(mutex_);
  advance(now);
  const double seconds = std::max(std::chrono::duration<double>(now - earlier_start_).count(), 1.0);
  std::vector<Rate> rates;
  for (const auto& [name, seen] : counts_) {
    const size_t cut = name.find('\n');
    rates.push_back({std::string(name, 0, cut), std::string(name, cut + 1, name.size()),
                     static_cast<double>(seen.requests.sum()) / seconds,
                     static_cast<double>(seen.bytes.sum()) / seconds});
  }
  std::ranges::sort(rates, std::greater(), by);
  rates.resize(std::min(count, rates.size()));
  return rates;
}

void HotKeys::advance(Time now) {
  if (counts_.empty() || now - present_start_ >= 2 * kWindow) {
    counts_.clear();
    earlier_start_ = present_start_ = now;
  } else if (now - present_start_ >= kWindow) {
    earlier_start_ = std::exchange(present_start_, present_start_ + kWindow);
    std::erase_if(counts_, [](const auto& entry) { return entry.second.requests.present == 0; });
    for (auto& entry : counts_) {
      for (Windows* each : {&entry.second.requests, &entry.second.bytes})
        each->earlier = std::exchange(each->present, 0);
    }
  }
}

// A quarter stays for its requests, and another for its bytes.
void HotKeys::drop_colder_half() {
  ranking_.clear();
  for (auto it = counts_.begin(); it != counts_.end(); ++it) ranking_.push_back(it);
  auto rest = ranking_.begin();
  for (const auto measure : {&Count::requests, &Count::bytes}) {
    std::ranges::nth_element(rest, rest + kMostKeys / 4, ranking_.end(), std::greater(),
                             [measure](const auto& entry) { return (entry->second.*measure).sum(); });
    rest += kMostKeys / 4;
  }
  std::for_each(rest, ranking_.end(), [this](const auto& entry) { counts_.erase(entry); });
}

}  // namespace ketamux::stats
