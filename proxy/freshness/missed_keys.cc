#include "proxy/freshness/missed_keys.h"

namespace ketamux::freshness {
namespace {

// What the table and the allocator spend on a key.
ptrdiff_t cost_of(std::string_view key) { return static_cast<ptrdiff_t>(key.size()) + 104; }

}  // namespace

MissedKeys::Standing MissedKeys::standing_of(std::string_view key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return {};
  const Entry& entry = found->second;
  if (entry.doubts != 0) return {Standing::Kind::in_doubt, entry.stamp, !entry.is_stale};
  return {entry.is_stale ? Standing::Kind::stale : Standing::Kind::current, entry.stamp};
}

// An eighth of the limit is dealt out evenly, so that one backend's long outage cannot overflow another's few keys.
bool MissedKeys::has_room_for(std::string_view key) const {
  const size_t bytes = 2 * cost_of(key);
  const size_t guaranteed = budget_->limit / 8;
  return bytes_ + bytes <= guaranteed / budget_->journals || budget_->used + bytes <= budget_->limit - guaranteed;
}

MissedKeys::Deletes MissedKeys::next_deletes(size_t most) const {
  Deletes deletes;
  for (auto it = entries_.begin(); it != entries_.end() && deletes.size() < most; ++it) {
    if (it->second.doubts == 0) deletes.emplace_back(it->first, it->second.stamp);
  }
  return deletes;
}

void MissedKeys::save_to(SavedJournal& saved) const {
  for (const auto& [key, entry] : entries_) {
    auto& unbelieved = entry.doubts == 0 ? saved.stale : saved.in_doubt;
    if (entry.is_stale || entry.doubts != 0) (entry.is_stale ? unbelieved : saved.harmless).push_back(key);
    if (entry.is_unsettled && !entry.is_stale) saved.unsettled.push_back(key);
  }
}

void MissedKeys::make_stale_if(const std::function<bool(std::string_view key)>& is_chosen) {
  if (in_doubt_ == 0) return;
  for (auto& [key, entry] : entries_) {
    if (!entry.is_stale && entry.doubts != 0 && is_chosen(key)) make_stale(entry);
  }
}

void MissedKeys::make_unsettled(std::string_view key) {
  may_be_stale_ = may_be_stale();
  Entry& entry = entry_for(key);
  entry.stamp = ++last_stamp_;
  entry.is_unsettled = true;
}

void MissedKeys::make_stale_keys_unsettled() {
  for (auto& [key, entry] : entries_) {
    if (entry.is_stale && entry.doubts == 0) entry = {.stamp = ++last_stamp_, .is_unsettled = true};
  }
}

void MissedKeys::add_doubt(std::string_view key, bool is_harmless) {
  may_be_stale_ = true;
  charge(cost_of(key));  // the Doubt's copy
  Entry& entry = entry_for(key);
  if (entry.doubts++ == 0) ++in_doubt_;
  if (!is_harmless || entry.is_stale) make_stale(entry);
}

void MissedKeys::end_doubt(const std::string& key) {
  charge(-cost_of(key));
  Entry& entry = entry_for(key);
  entry.stamp = ++last_stamp_;
  if (--entry.doubts != 0) return;
  --in_doubt_;
  if (!entry.is_stale && !entry.is_unsettled) deleted(key, entry.stamp);
}

void MissedKeys::deleted(std::string_view key, Stamp stamp) {
  const auto found = entries_.find(key);
  if (found == entries_.end() || found->second.stamp != stamp || found->second.doubts != 0) return;
  charge(-cost_of(key));
  entries_.erase(found);
  shrink_if_empty();
}

void MissedKeys::forget_all_but_doubts() {
  std::erase_if(entries_, [this](const auto& entry) {
    if (entry.second.doubts == 0) charge(-cost_of(entry.first));
    return entry.second.doubts == 0;
  });
  shrink_if_empty();
}

MissedKeys::Entry& MissedKeys::entry_for(std::string_view key) {
  if (const auto found = entries_.find(key); found != entries_.end()) return found->second;
  charge(cost_of(key));
  return entries_[std::string(key)];
}

void MissedKeys::make_stale(Entry& entry) {
  may_be_stale_ = true;
  entry.stamp = ++last_stamp_;
  entry.is_stale = true;
}

void MissedKeys::charge(ptrdiff_t bytes) {
  bytes_ += bytes;
  budget_->used += bytes;
}

void MissedKeys::shrink_if_empty() {
  if (entries_.empty() && entries_.bucket_count() > 1024) entries_.rehash(0);
}

}  // namespace ketamux::freshness
