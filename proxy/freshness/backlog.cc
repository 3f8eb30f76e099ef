#include "proxy/freshness/backlog.h"

#include <utility>

namespace ketamux::freshness {
namespace {

// An older value would live too long there, and could replace one that the far pool's own clients have written since.
constexpr std::chrono::seconds kLatestValue(2);

ptrdiff_t bytes_of_entry(std::string_view key) { return 176 + std::ssize(key); }
ptrdiff_t bytes_of(const Backlog::Write& write) { return 192 + std::ssize(write.line) + std::ssize(write.body); }

ptrdiff_t bytes_of(const std::vector<Backlog::Write>& writes) {
  ptrdiff_t bytes = 0;
  for (const Backlog::Write& write : writes) bytes += bytes_of(write);
  return bytes;
}

}  // namespace

void Backlog::send_to(std::function<void()> on_work) {
  const std::lock_guard lock(mutex_);
  on_work_ = std::move(on_work);
  is_announced_ = false;
  if (!entries_.empty() || lost_since_) announce();
}

void Backlog::add(std::string_view key, std::optional<Write> write, Time now) {
  const std::lock_guard lock(mutex_);
  auto known = by_key_.find(key);
  if (known == by_key_.end()) {
    if (key_bytes_ + bytes_of_entry(key) > limit_) return forget_keys(now);
    const auto made = entries_.insert(entries_.end(), Entry{std::string(key), now});
    known = by_key_.emplace(made->key, made).first;
    queue(Queue::fresh).push_back(made);
    charge(key_bytes_, bytes_of_entry(key));
    announce();
  }
  Entry& entry = *known->second;
  if (!write || write->effect == protocol::Effect::overwrites) make_delete(entry);
  if (!write) return;
  if (value_bytes_ + bytes_of(*write) > limit_) return make_delete(entry);
  if (write->effect == protocol::Effect::overwrites) entry.deletes = false;
  if (entry.writes.empty()) entry.written = now;
  charge(value_bytes_, bytes_of(*write));
  entry.writes.push_back(std::move(*write));
}

void Backlog::lose(Time now) {
  const std::lock_guard lock(mutex_);
  forget_keys(now);
}

std::vector<Backlog::Delivery> Backlog::take(Queue which, size_t most, Time now) {
  const std::lock_guard lock(mutex_);
  if (which == Queue::fresh) is_announced_ = false;
  std::vector<Delivery> taken;
  for (auto& waiting = queue(which); !waiting.empty() && taken.size() < most; waiting.pop_front()) {
    Entry& entry = *waiting.front();
    if (!entry.writes.empty() && now - entry.written > kLatestValue) make_delete(entry);
    taken.push_back({entry.key, std::exchange(entry.deletes, false), std::exchange(entry.writes, {})});
  }
  return taken;
}

void Backlog::end(const Delivery& delivery, std::string_view trouble, Time now) {
  const std::lock_guard lock(mutex_);
  charge(value_bytes_, -bytes_of(delivery.writes));
  const Entries::iterator entry = by_key_.at(delivery.key);
  if (trouble.empty()) last_arrival_ = now;
  if (!trouble.empty()) {
    ++totals_.failures;
    totals_.trouble = trouble;
    totals_.has_missed = true;
    if (entry->writes.empty() || entry->writes[0].effect != protocol::Effect::overwrites) make_delete(*entry);
    queue(Queue::missed).push_back(entry);
    return announce();
  }
  totals_.delivered += delivery.writes.size() + (delivery.deletes ? 1 : 0);
  if (queue(Queue::missed).empty()) totals_.has_missed = false;
  if (!entry->deletes && entry->writes.empty()) return erase(entry);
  entry->since = now;
  entries_.splice(entries_.end(), entries_, entry);
  queue(Queue::fresh).push_back(entry);
  announce();
}

uint64_t Backlog::due_flush() const {
  const std::lock_guard lock(mutex_);
  return lost_since_ ? totals_.losses : 0;
}

void Backlog::flushed(uint64_t stamp) {
  const std::lock_guard lock(mutex_);
  if (stamp == totals_.losses) lost_since_.reset();
}

void Backlog::note_trouble(std::string_view trouble) {
  const std::lock_guard lock(mutex_);
  totals_.trouble = trouble;
}

bool Backlog::is_congested(Time now) const {
  const std::lock_guard lock(mutex_);
  return key_bytes_ > limit_ / 2 && !entries_.empty() &&
         now - std::max(last_arrival_, entries_.front().since) < std::chrono::seconds(2);
}

Backlog::Summary Backlog::summary() const {
  const std::lock_guard lock(mutex_);
  Summary summary = totals_;
  summary.keys = entries_.size();
  summary.needs_flush = lost_since_.has_value();
  summary.since = lost_since_;
  if (!entries_.empty()) summary.since = std::min(lost_since_.value_or(Time::max()), entries_.front().since);
  summary.has_missed = summary.needs_flush || (summary.has_missed && summary.keys != 0);
  if (!summary.since) summary.trouble.clear();
  return summary;
}

std::optional<Backlog::Saved> Backlog::save() const {
  const Summary now = summary();
  if (!now.since) return std::nullopt;
  const std::lock_guard lock(mutex_);
  Saved saved{{}, lost_since_.has_value(), *now.since};
  for (const Entry& entry : entries_) saved.keys.push_back(entry.key);
  return saved;
}

void Backlog::restore(const Saved& saved) {
  if (saved.needs_flush) lose(saved.since);
  for (const std::string& key : saved.keys) add(key, std::nullopt, saved.since);
}

void Backlog::make_delete(Entry& entry) {
  charge(value_bytes_, -bytes_of(std::exchange(entry.writes, {})));
  entry.deletes = true;
}

void Backlog::erase(Entries::iterator entry) {
  charge(value_bytes_, -bytes_of(entry->writes));
  charge(key_bytes_, -bytes_of_entry(entry->key));
  by_key_.erase(entry->key);
  entries_.erase(entry);
}

// Those under way stay, with their later writes, since they may land after the flush.
void Backlog::forget_keys(Time now) {
  lost_since_ = std::min(lost_since_.value_or(now), entries_.empty() ? now : entries_.front().since);
  ++totals_.losses;
  for (auto& waiting : queues_) {
    for (const Entries::iterator entry : std::exchange(waiting, {})) erase(entry);
  }
  announce();
}

void Backlog::announce() {
  if (on_work_ && !std::exchange(is_announced_, true)) on_work_();
}

void Backlog::charge(size_t& account, ptrdiff_t bytes) {
  account += bytes;
  if (bytes != 0) budget_.used += bytes;
}

}  // namespace ketamux::freshness
