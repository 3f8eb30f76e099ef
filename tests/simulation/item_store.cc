#include "tests/simulation/item_store.h"

namespace ketamux::simulation {

ItemStore::ItemStore(World& world, Watcher& watcher, const Personality& personality, Duration age)
    : world_(world), watcher_(watcher), personality_(personality), started_(world.now() - age) {
  if (personality.is_proxy) world.one_of(last_cas_) += world.below(1000);
}

Item* ItemStore::find(std::string_view key) {
  const auto found = items_.find(key);
  if (found == items_.end()) return nullptr;
  if (found->second.expires == 0 || found->second.expires > date()) return &found->second;
  items_.erase(found);
  world_.count(Event::expiries);
  return nullptr;
}

void ItemStore::put(std::string_view key, Item item) {
  if (!personality_.has_cas) world_.count(Event::stores_without_cas);
  if (personality_.is_proxy) world_.count(Event::stores_behind_proxy);
  renumber(key, item);
  items_.insert_or_assign(std::string(key), std::move(item));
}

bool ItemStore::erase(std::string_view key) {
  if (find(key) == nullptr) return false;
  items_.erase(items_.find(key));
  return true;
}

void ItemStore::renumber(std::string_view key, Item& item) {
  item.cas = personality_.has_cas ? ++last_cas_[personality_.is_proxy ? KeyHash()(key) % 2 : 0] : 0;
}

void ItemStore::renumber_unasked(std::string_view key, Item& item) {
  renumber(key, item);
  item.was_renumbered = true;
  watcher_.on_renumbered(key);
}

void ItemStore::note_read(std::string_view key, Item& item) {
  if (!personality_.has_extstore || !world_.one_in(4)) return;
  ++counters_.recaches;
  if (!personality_.renumbers()) return;
  renumber_unasked(key, item);
  world_.count(Event::renumbered_by_read);
}

int64_t ItemStore::expiry_for(int64_t exptime) const {
  return exptime == 0 || exptime > kLongestRelativeLifetime ? exptime : date() + exptime;
}

int64_t ItemStore::seconds_left(const Item& item) const { return item.expires == 0 ? -1 : item.expires - date(); }

Time ItemStore::end_of(const Item& item) const {
  return item.expires == 0 ? Time::max() : started_ + (item.expires - World::date_at(started_)) * 1s;
}

std::vector<std::string> ItemStore::keys() const {
  std::vector<std::string> all;
  all.reserve(items_.size());
  for (const auto& entry : items_) all.push_back(entry.first);
  return all;
}

void ItemStore::evict(std::string_view key) {
  if (find(key) == nullptr) return;
  watcher_.on_evicted(key);
  erase(key);
  ++counters_.evictions;
  world_.count(Event::evictions);
}

void ItemStore::evict_some() {
  std::vector<std::string> chosen;
  for (const auto& entry : items_) {
    if (world_.one_in(3)) chosen.push_back(entry.first);
  }
  for (const std::string& key : chosen) evict(key);
}

void ItemStore::run_full(Time end, size_t largest_refused) {
  full_until_ = end;
  largest_refused_ = largest_refused;
}

void ItemStore::rescue(size_t one_in) {
  for (auto& [key, item] : items_) {
    if (!world_.one_in(one_in)) continue;
    ++uncounted_rescues_;
    if (!personality_.renumbers()) continue;
    renumber_unasked(key, item);
    world_.count(Event::renumbered_by_slab_move);
  }
}

void ItemStore::end_slab_move() {
  counters_.is_moving_slab = false;
  counters_.rescues += std::exchange(uncounted_rescues_, 0);
  ++counters_.slabs_moved;
  world_.count(Event::slab_moves);
}

}  // namespace ketamux::simulation
