#include "proxy/freshness/journal.h"

#include <utility>

namespace ketamux::freshness {

// Holds the lock, and afterwards brings the lock-free flag and the control thread up to date.
class Journal::Guard {
 public:
  explicit Guard(Journal& journal) : journal_(journal), lock_(journal.mutex_) {}
  ~Guard() {
    Journal& j = journal_;
    j.is_empty_ = j.keys_.size() == 0 && !j.distrusts_every_key();
    if (!j.is_empty_) ++j.changes_;
    const bool has_doubts = j.keys_.in_doubt() + j.doubts_of_all_ != 0;
    bool is_news = j.has_work() && !std::exchange(j.announced_, true);
    is_news = std::exchange(j.had_doubts_, has_doubts) != has_doubts || is_news;
    lock_.unlock();
    if (is_news) j.on_work_();
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

 private:
  Journal& journal_;
  std::unique_lock<std::mutex> lock_;
};

bool Journal::distrusts_every_key() const { return flush_ || coverage_ != Coverage::complete || doubts_of_all_ != 0; }

Journal::Standing Journal::look_up(std::string_view key, uint64_t view) const {
  const std::lock_guard lock(mutex_);
  return distrusts_every_key() || view < floor_laid_in_ ? Standing{Standing::Kind::in_doubt} : keys_.standing_of(key);
}

Journal::Summary Journal::summary() const {
  const std::lock_guard lock(mutex_);
  return {keys_.size(), overflows_, has_work(), keys_.in_doubt() + doubts_of_all_ != 0,
          coverage_ != Coverage::complete};
}

bool Journal::has_missed_flush() const {
  const std::lock_guard lock(mutex_);
  return flush_.has_value();
}

bool Journal::hides_items() const {
  if (is_empty_) return false;
  const std::lock_guard lock(mutex_);
  return keys_.may_be_stale() || flush_ || coverage_ != Coverage::complete || doubts_of_all_ != 0;
}

bool Journal::has_work() const { return flush_ || coverage_ != Coverage::complete || keys_.size() > keys_.in_doubt(); }

void Journal::record(std::string_view key) {
  const Guard guard(*this);
  ++misses_;
  if (takes(key)) keys_.make_stale(key);
}

void Journal::record_unsettled(std::string_view key) {
  const Guard guard(*this);
  if (takes(key)) keys_.make_unsettled(key);
}

void Journal::ask_for_copy(std::string_view key) {
  const Guard guard(*this);
  if (coverage_ == Coverage::complete && keys_.has_room_for(key)) keys_.make_unsettled(key);
}

// If not, a floor will cover the key.
bool Journal::takes(std::string_view key) {
  if (keys_.standing_of(key).kind != Standing::Kind::current) return true;
  if (coverage_ != Coverage::lost && !keys_.has_room_for(key)) forget_keys();
  return coverage_ != Coverage::lost;
}

bool Journal::record_if_in_doubt(std::string_view key) {
  if (is_empty_) return false;
  const Guard guard(*this);
  const bool is_named = keys_.standing_of(key).kind == Standing::Kind::in_doubt;
  if (!is_named && doubts_of_all_ == 0) return false;
  ++misses_;
  if (is_named) keys_.make_stale(key);
  return true;
}

void Journal::record_those_in_doubt(const std::function<bool(std::string_view key)>& is_affected) {
  const Guard guard(*this);
  keys_.make_stale_if(is_affected);
}

void Journal::record_flush(Flush flush) {
  const Guard guard(*this);
  // memcached keeps one flush time, so the earlier flush cannot be replayed along with one that is still to come.
  if (flush_ && flush.time != 0) forget_keys();
  ++misses_;
  flush.stamp = ++last_stamp_;
  flush_ = flush;
}

Journal::Work Journal::next_work(size_t most_deletes) {
  const std::lock_guard lock(mutex_);
  announced_ = has_work();  // whoever takes work comes back for more
  if (flush_) return {.flush = flush_};
  if (coverage_ != Coverage::complete) {
    coverage_ = Coverage::flooring;
    return {.floor = floor_stamp_ = ++last_stamp_};
  }
  return {.deletes = keys_.next_deletes(most_deletes)};
}

void Journal::deleted(std::string_view key, Stamp stamp) {
  const Guard guard(*this);
  keys_.deleted(key, stamp);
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

void Journal::waive() {
  const Guard guard(*this);
  ++waivers_;
  flush_.reset();
  coverage_ = Coverage::complete;
  keys_.make_stale_keys_unsettled();
}

// A key in doubt must be deleted afterwards, since its write may land above the floor.
void Journal::lose_coverage() {
  coverage_ = Coverage::lost;
  keys_.make_stale_if([](std::string_view /*key*/) { return true; });
}

SavedJournal Journal::save() const {
  const std::lock_guard lock(mutex_);
  SavedJournal saved{
      .flush = flush_, .needs_floor = coverage_ != Coverage::complete, .doubts_all = doubts_of_all_ != 0};
  keys_.save_to(saved);
  return saved;
}

// Keys in doubt stay: a write that lands after the floor is read would be above it.
void Journal::forget_keys() {
  if (coverage_ == Coverage::complete) ++overflows_;
  lose_coverage();
  keys_.forget_all_but_doubts();
}

bool Journal::add_doubt(std::string_view key, bool is_harmless) {
  const Guard guard(*this);
  if (!keys_.has_room_for(key)) forget_keys();
  if (!keys_.has_room_for(key)) return false;
  keys_.add_doubt(key, is_harmless && coverage_ == Coverage::complete);
  return true;
}

void Journal::add_doubt_of_all() {
  const Guard guard(*this);
  ++doubts_of_all_;
}

void Journal::end_doubts(const std::vector<std::string>& keys, bool of_all) {
  const Guard guard(*this);
  for (const std::string& key : keys) keys_.end_doubt(key);
  if (!of_all) return;
  --doubts_of_all_;
  forget_keys();
}

}  // namespace ketamux::freshness
