#include "proxy/fleet/store_cache.h"

namespace ketamux::fleet {

StoreCache::StoreCache(Context& context, std::string prefix, std::function<void(const std::string& key)> on_change)
    : context_(context), prefix_(std::move(prefix)), on_change_(std::move(on_change)) {}

void StoreCache::reload() {
  is_loaded_ = false;
  tasks_.emplace().start(run());
}

const Entry& StoreCache::operator[](const std::string& key) const {
  static const Entry missing;
  const auto found = entries_.find(key);
  return found == entries_.end() ? missing : found->second;
}

base::Task<> StoreCache::run() {
  const Store::OnChange on_change = [this](const std::string& key, Entry entry) { take(key, std::move(entry)); };
  for (;;) {
    std::optional<Store::Listing> listing = co_await context_.store.list(prefix_);
    if (listing) {
      for (const auto& entry : entries_) listing->entries.try_emplace(entry.first);
      for (auto& [key, entry] : listing->entries) take(key, std::move(entry));
      is_loaded_ = true;
      context_.news().raise();
      co_await context_.store.watch(prefix_, listing->revision, on_change);
    }
    co_await sleep_for(context_, context_.tick() / 4);
  }
}

void StoreCache::take(const std::string& key, Entry entry) {
  if ((*this)[key].revision == entry.revision && (*this)[key].value == entry.value) return;
  if (entry.revision == 0) {
    entries_.erase(key);
  } else {
    entries_[key] = std::move(entry);
  }
  on_change_(key);
}

}  // namespace ketamux::fleet
