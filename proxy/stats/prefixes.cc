#include "proxy/stats/prefixes.h"

#include <utility>

#include "ring/hashed_key.h"

namespace ketamux::stats {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kSamplesOfCandidate = 16;
constexpr size_t kMostVersions = 4;

}  // namespace

void Prefixes::Totals::add(const Totals& other) {
  requests += other.requests;
  hits += other.hits;
  misses += other.misses;
  errors += other.errors;
  bytes += other.bytes;
  seconds += other.seconds;
}

void Prefixes::Group::absorb(const Group& other) {
  totals.add(other.totals);
  std::ranges::transform(latency, other.latency, latency.begin(), std::plus());
}

void Prefixes::configure(const conf::Prefixes& settings) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(settings_, settings) == settings) return;
  listed_.clear();
  none_ = other_ = {};
  recent_bytes_ = 0;
}

void Prefixes::add(std::string_view key, const RequestOutcome& outcome, uint64_t weight, Time now) {
  const std::lock_guard lock(mutex_);
  if (now >= next_ageing_) age(now);
  recent_bytes_ += outcome.bytes * weight;
  Group& group = group_for(key, outcome.bytes * weight, now);
  group.totals.add({.requests = weight,
                    .hits = outcome.is_hit ? weight : 0,
                    .misses = outcome.miss ? weight : 0,
                    .errors = outcome.is_error ? weight : 0,
                    .bytes = outcome.bytes * weight,
                    .seconds = std::chrono::duration<double>(outcome.wait).count() * static_cast<double>(weight)});
  group.latency[bucket_of(microseconds_in(outcome.wait))] += weight;
}

void Prefixes::age(Time now) {
  for (auto& entry : listed_) {
    entry.second.recent_samples /= 2;
    entry.second.recent_bytes /= 2;
  }
  recent_bytes_ /= 2;
  next_ageing_ = now + 10s;
}

// A longer prefix that finds no room counts under the plain one.
Prefixes::Group& Prefixes::group_for(std::string_view key, uint64_t bytes, Time now) {
  const KeyPrefix prefix = prefix_of(key, settings_.separator);
  if (prefix.plain.empty()) return none_;
  Group* const plain = find_or_list(prefix.plain, bytes, now);
  if (plain == nullptr) return other_;
  if (prefix.number.empty() || !is_version(prefix, *plain)) return *plain;
  const std::string_view text = longer_prefix(prefix, settings_.separator);
  if (text.empty()) return *plain;
  Group* const longer = find_or_list(text, bytes, now);  // only if it succeeds can `plain` have made way
  return longer != nullptr ? *longer : *plain;
}

// `shop:1:user:7` and `user:7:posts:1` have the same form, but a site has few versions. When the numbers turn out to be
// ids, what was counted apart goes back to the plain prefix.
bool Prefixes::is_version(const KeyPrefix& prefix, Group& plain) {
  if (plain.numbers.size() > kMostVersions) return false;
  if (std::ranges::find(plain.numbers, prefix.number) == plain.numbers.end()) plain.numbers.emplace_back(prefix.number);
  if (plain.numbers.size() <= kMostVersions) return true;
  for (auto each = listed_.upper_bound(prefix.plain); each != listed_.end() && each->first.starts_with(prefix.plain);) {
    plain.absorb(each->second);
    each = listed_.erase(each);
  }
  return false;
}

Prefixes::Group* Prefixes::find_or_list(std::string_view prefix, uint64_t bytes, Time now) {
  auto found = listed_.find(prefix);
  if (found == listed_.end() && listed_.size() < settings_.limit) found = listed_.emplace(prefix, Group()).first;
  if (found != listed_.end()) {
    ++found->second.recent_samples;
    found->second.recent_bytes += bytes;
    return &found->second;
  }
  const uint32_t hash = ring::native_position(prefix);
  const uint64_t samples = candidates_.count(hash, now);
  const uint64_t recent_bytes = bytes_of_candidates_.weigh(hash, bytes, now);
  const bool is_due = samples % kSamplesOfCandidate == 0;
  if (!(is_due || is_heavy(recent_bytes)) || now < next_replacement_ || listed_.empty()) return nullptr;
  const auto leaving = least_missed();
  const bool is_busier = is_due && 2 * leaving->second.recent_samples < samples;
  const bool is_heavier = is_heavy(recent_bytes) && 2 * leaving->second.recent_bytes < recent_bytes;
  if (!is_busier && !is_heavier) return nullptr;
  other_.absorb(leaving->second);
  listed_.erase(leaving);
  next_replacement_ = now + 1s;
  return &listed_.emplace(prefix, Group{.recent_samples = samples, .recent_bytes = recent_bytes}).first->second;
}

bool Prefixes::is_heavy(uint64_t recent_bytes) const {
  constexpr uint64_t kLeast = 8 << 10;
  return recent_bytes >= std::max(kLeast, recent_bytes_ / 50);
}

// The quietest, apart from the one with most bytes in all, and from those with many lately.
Prefixes::Groups::iterator Prefixes::least_missed() {
  const auto largest =
      std::ranges::max_element(listed_, {}, [](const auto& entry) { return entry.second.totals.bytes; });
  return std::ranges::min_element(listed_, {}, [&](const auto& entry) {
    return std::tuple(&entry == &*largest, is_heavy(entry.second.recent_bytes), entry.second.recent_samples);
  });
}

Prefixes::List Prefixes::all() const {
  List list;
  const auto add_row = [&](const std::string& prefix, const Group& group) {
    if (group.totals.requests != 0) list.push_back({prefix, group.totals, percentile_seconds(group.latency, 0.99)});
  };
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [prefix, group] : listed_) add_row(prefix, group);
    add_row("(none)", none_);
    add_row("(other)", other_);
  }
  std::ranges::stable_sort(list, std::greater(), [](const Row& row) { return row.totals.requests; });
  return list;
}

}  // namespace ketamux::stats
