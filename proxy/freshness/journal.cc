#include "proxy/freshness/journal.h"

#include <algorithm>
#include <utility>

namespace ketamux::freshness {
namespace {

// What the table and the allocator spend on a key.
ptrdiff_t cost_of(std::string_view key) { return static_cast<ptrdiff_t>(key.size()) + 104; }

}  // namespace

// Holds the lock, and afterwards brings the lock-free flag and the control thread up to date.
class Journal::Guard {
 public:
  explicit Guard(Journal& journal) : journal_(journal), lock_(journal.mutex_) {}
  ~Guard() {
    Journal& j = journal_;
    j.is_empty_ = j.entries_.empty() && !j.flush_ && j.coverage_ == Coverage::complete && j.doubts_of_all_ == 0;
    if (!j.is_empty() && j.marker_ && !std::exchange(j.is_marked_, true)) j.marker_(true);
    if (j.entries_.empty() && j.entries_.bucket_count() > 1024) j.entries_.rehash(0);
    const bool is_news = j.has_work() && !std::exchange(j.announced_, true);
    lock_.unlock();
    if (is_news) j.on_work_();
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

 private:
  Journal& journal_;
  std::unique_lock<std::mutex> lock_;
};

Journal::Standing Journal::look_up(std::string_view key, uint64_t view) const {
  using Kind = Standing::Kind;
  const std::lock_guard lock(mutex_);
  if (flush_ || coverage_ != Coverage::complete || doubts_of_all_ != 0 || view < floor_laid_in_)
    return {Kind::in_doubt};
  const auto found = entries_.find(key);
  if (found == entries_.end()) return {};
  return {found->second.doubts == 0 ? Kind::stale : Kind::in_doubt, found->second.stamp};
}

Journal::Summary Journal::summary() const {
  const std::lock_guard lock(mutex_);
  return {entries_.size(), overflows_, has_work(), keys_in_doubt_ + doubts_of_all_ != 0,
          coverage_ != Coverage::complete};
}

bool Journal::has_missed_flush() const {
  const std::lock_guard lock(mutex_);
  return flush_.has_value();
}

bool Journal::has_work() const { return flush_ || coverage_ != Coverage::complete || entries_.size() > keys_in_doubt_; }

void Journal::record(std::string_view key) {
  const Guard guard(*this);
  if (!entries_.contains(key)) {
    if (coverage_ == Coverage::lost) return;
    if (!has_room(key)) return forget_keys();
  }
  make_stale(key, entry_for(key));
}

void Journal::record_if_in_doubt(std::string_view key) {
  if (is_empty_) return;
  const Guard guard(*this);
  const auto found = entries_.find(key);
  if (found != entries_.end() && found->second.doubts != 0) make_stale(key, found->second);
}

void Journal::record_those_in_doubt(const std::function<bool(std::string_view key)>& is_affected) {
  const Guard guard(*this);
  if (keys_in_doubt_ == 0) return;
  for (auto& [key, entry] : entries_) {
    if (!entry.is_stale && is_affected(key)) make_stale(key, entry);
  }
}

void Journal::make_stale(std::string_view key, Entry& entry) {
  entry.stamp = ++last_stamp_;
  entry.is_stale = true;
  if (!follower_) return;
  Contents added;
  (entry.doubts == 0 ? added.stale : added.in_doubt).emplace_back(key);
  follower_(std::move(added));
}

void Journal::record_flush(Flush flush) {
  const Guard guard(*this);
  // memcached keeps one flush time, so the earlier flush cannot be replayed along with one that is still to come.
  if (flush_ && flush.time != 0) forget_keys();
  flush.stamp = ++last_stamp_;
  flush_ = flush;
  if (follower_) follower_({.flush = flush});
}

Journal::Work Journal::next_work(size_t most_deletes) {
  const std::lock_guard lock(mutex_);
  announced_ = has_work();  // whoever takes work comes back for more
  if (flush_) return {.flush = flush_};
  if (coverage_ != Coverage::complete) {
    coverage_ = Coverage::flooring;
    return {.floor = floor_stamp_ = ++last_stamp_};
  }
  Work work;
  for (auto it = entries_.begin(); it != entries_.end() && work.deletes.size() < most_deletes; ++it) {
    if (it->second.doubts == 0) work.deletes.emplace_back(it->first, it->second.stamp);
  }
  return work;
}

void Journal::deleted(std::string_view key, Stamp stamp) {
  const Guard guard(*this);
  const auto found = entries_.find(key);
  if (found == entries_.end() || found->second.stamp != stamp || found->second.doubts != 0) return;
  charge(-cost_of(key));
  entries_.erase(found);
}

void Journal::flushed(Stamp stamp, bool accepted) {
  const Guard guard(*this);
  if (!accepted) forget_keys();
  if (flush_ && flush_->stamp == stamp) flush_.reset();
}

void Journal::floor_laid(Stamp stamp, uint64_t view) {
  const Guard guard(*this);
  if (coverage_ != Coverage::flooring || stamp != floor_stamp_) return;
  floor_laid_in_ = view;
  coverage_ = Coverage::complete;
}

void Journal::distrust_all() {
  const Guard guard(*this);
  lose_coverage();
}

void Journal::put_off_floor(bool is_waived) {
  const Guard guard(*this);
  owes_floor_ = !is_waived && (owes_floor_ || coverage_ != Coverage::complete);
  coverage_ = Coverage::complete;
}

// A key in doubt must be deleted afterwards, since its write may land above the floor.
void Journal::lose_coverage() {
  coverage_ = Coverage::lost;
  for (auto& [key, entry] : entries_) {
    if (!entry.is_stale) make_stale(key, entry);
  }
  if (follower_) follower_({.needs_floor = true});
}

void Journal::Contents::append(Contents more) {
  std::ranges::move(more.stale, std::back_inserter(stale));
  std::ranges::move(more.in_doubt, std::back_inserter(in_doubt));
  doubts_all = doubts_all || more.doubts_all;
  needs_floor = needs_floor || more.needs_floor || (flush && more.flush && more.flush->time != 0);
  if (more.flush) flush = more.flush;
}

Journal::Contents Journal::copy_and_follow(std::function<void(Contents)> follower) {
  const std::lock_guard lock(mutex_);
  follower_ = std::move(follower);
  Contents all{.flush = flush_,
               .needs_floor = coverage_ != Coverage::complete || owes_floor_,
               .doubts_all = doubts_of_all_ != 0};
  for (const auto& [key, entry] : entries_) {
    if (entry.is_stale) (entry.doubts == 0 ? all.stale : all.in_doubt).push_back(key);
  }
  return all;
}

void Journal::mark_by(std::function<void(bool is_marked)> marker) {
  const Guard guard(*this);
  marker_ = std::move(marker);
  is_marked_ = false;
}

void Journal::unmark_if_empty() {
  const std::lock_guard lock(mutex_);
  if (is_empty() && std::exchange(is_marked_, false)) marker_(false);
}

// An eighth of the limit is dealt out evenly, so that one backend's long outage cannot overflow another's few keys.
bool Journal::has_room(std::string_view key) const {
  const size_t bytes = 2 * cost_of(key);
  const size_t guaranteed = budget_->limit / 8;
  return bytes_ + bytes <= guaranteed / budget_->journals || budget_->used + bytes <= budget_->limit - guaranteed;
}

Journal::Entry& Journal::entry_for(std::string_view key) {
  if (const auto found = entries_.find(key); found != entries_.end()) return found->second;
  charge(cost_of(key));
  return entries_[std::string(key)];
}

void Journal::charge(ptrdiff_t bytes) {
  bytes_ += bytes;
  budget_->used += bytes;
}

// Keys in doubt stay: a write that lands after the floor is read would be above it.
void Journal::forget_keys() {
  if (coverage_ == Coverage::complete) ++overflows_;
  lose_coverage();
  std::erase_if(entries_, [this](const auto& entry) {
    if (entry.second.doubts == 0) charge(-cost_of(entry.first));
    return entry.second.doubts == 0;
  });
}

// False if there is no room for the key.
bool Journal::hold(std::string_view key, bool is_harmless) {
  const Guard guard(*this);
  if (!has_room(key)) forget_keys();
  if (!has_room(key)) return false;
  charge(cost_of(key));  // the holder's copy
  Entry& entry = entry_for(key);
  if (entry.doubts++ == 0) ++keys_in_doubt_;
  if (!is_harmless || entry.is_stale || coverage_ != Coverage::complete) make_stale(key, entry);
  return true;
}

void Journal::hold_all() {
  const Guard guard(*this);
  ++doubts_of_all_;
  if (follower_) follower_({.doubts_all = true});
}

void Journal::release(const std::vector<std::string>& keys, bool all) {
  const Guard guard(*this);
  for (const std::string& key : keys) {
    charge(-cost_of(key));
    Entry& entry = entry_for(key);
    entry.stamp = ++last_stamp_;
    if (--entry.doubts != 0) continue;
    --keys_in_doubt_;
    if (entry.is_stale) continue;
    charge(-cost_of(key));
    entries_.erase(key);
  }
  if (!all) return;
  --doubts_of_all_;
  forget_keys();
}

void Doubt::add(std::string_view key, bool is_harmless) {
  if (covers_all_) return;
  if (journal_.hold(key, is_harmless)) {
    keys_.emplace_back(key);
  } else {
    add_all_keys();
  }
}

void Doubt::add_all_keys() {
  if (!std::exchange(covers_all_, true)) journal_.hold_all();
}

void Doubt::take_over(Doubt& other) {
  for (std::string& key : std::exchange(other.keys_, {})) keys_.push_back(std::move(key));
  if (!covers_all_) std::swap(covers_all_, other.covers_all_);
}

}  // namespace ketamux::freshness
