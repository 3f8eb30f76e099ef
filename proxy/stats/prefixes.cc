#include "proxy/stats/prefixes.h"

#include "ring/hashed_key.h"

namespace ketamux::stats {
namespace {

using namespace std::chrono_literals;

constexpr size_t kLongestPrefix = 64;
constexpr uint32_t kSamplesOfCandidate = 16;

}  // namespace

void Prefixes::Totals::add(const Totals& other) {
  requests += other.requests;
  hits += other.hits;
  misses += other.misses;
  errors += other.errors;
  bytes += other.bytes;
  seconds += other.seconds;
  std::ranges::transform(latency, other.latency, latency.begin(), std::plus());
}

double Prefixes::Totals::percentile_seconds(double part) const {
  size_t bucket = 0;
  for (uint64_t seen = latency[0]; static_cast<double>(seen) < part * static_cast<double>(requests);)
    seen += latency[++bucket];
  return upper_bound_seconds(bucket);
}

void Prefixes::configure(const conf::Prefixes& settings) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(settings_, settings) == settings) return;
  listed_.clear();
  none_ = other_ = {};
}

void Prefixes::add(std::string_view key, const RequestOutcome& outcome, uint64_t weight, Time now) {
  const std::lock_guard lock(mutex_);
  const size_t end = key.substr(0, kLongestPrefix).find(settings_.separator);
  Totals& totals =
      end == std::string_view::npos ? none_ : totals_for(key.substr(0, end + settings_.separator.size()), now);
  totals.requests += weight;
  totals.hits += outcome.is_hit ? weight : 0;
  totals.misses += outcome.miss ? weight : 0;
  totals.errors += outcome.is_error ? weight : 0;
  totals.bytes += outcome.bytes * weight;
  totals.seconds += std::chrono::duration<double>(outcome.wait).count() * static_cast<double>(weight);
  totals.latency[bucket_of(outcome.wait)] += weight;
}

Prefixes::Totals& Prefixes::totals_for(std::string_view prefix, Time now) {
  if (now >= next_ageing_) {
    for (auto& entry : listed_) entry.second.recent_samples /= 2;
    next_ageing_ = now + 10s;
  }
  auto found = listed_.find(prefix);
  if (found == listed_.end()) {
    const bool is_full = listed_.size() == settings_.limit;
    if (is_full && !makes_room_for(prefix, now)) return other_;
    found = listed_.emplace(prefix, Listed{.recent_samples = is_full ? kSamplesOfCandidate : 0}).first;
  }
  ++found->second.recent_samples;
  return found->second.totals;
}

bool Prefixes::makes_room_for(std::string_view prefix, Time now) {
  const uint32_t samples = candidates_.count(ring::native_position(prefix), now);
  if (samples % kSamplesOfCandidate != 0 || now < next_replacement_ || listed_.empty()) return false;
  const auto quietest =
      std::ranges::min_element(listed_, {}, [](const auto& entry) { return entry.second.recent_samples; });
  if (2 * quietest->second.recent_samples >= samples) return false;
  other_.add(quietest->second.totals);
  listed_.erase(quietest);
  next_replacement_ = now + 1s;
  return true;
}

Prefixes::List Prefixes::all() const {
  List list;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [prefix, listed] : listed_) list.emplace_back(prefix, listed.totals);
    if (none_.requests != 0) list.emplace_back("(none)", none_);
    if (other_.requests != 0) list.emplace_back("(other)", other_);
  }
  std::ranges::stable_sort(list, std::greater(), [](const auto& entry) { return entry.second.requests; });
  return list;
}

}  // namespace ketamux::stats
