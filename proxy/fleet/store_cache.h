// A copy of the store's keys under one prefix, kept up to date. It may lag, but never shows changes out of order.
#pragma once

#include "proxy/fleet/context.h"

namespace ketamux::fleet {

class StoreCache {
 public:
  // `on_change` is called for each key that has changed, when the copy has it.
  StoreCache(Context& context, std::string prefix, std::function<void(const std::string& key)> on_change)
      : context_(context), prefix_(std::move(prefix)), on_change_(std::move(on_change)) {}

  // Makes is_loaded() false until the copy has all that was committed before this call.
  void reload() {
    is_loaded_ = false;
    tasks_.emplace().start(run());
  }

  [[nodiscard]] bool is_loaded() const { return is_loaded_; }

  [[nodiscard]] const Entry& operator[](const std::string& key) const {
    static const Entry missing;
    const auto found = entries_.find(key);
    return found == entries_.end() ? missing : found->second;
  }

  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  base::Task<> run() {
    const Store::OnChange on_change = [this](const std::string& key, Entry entry) { take(key, std::move(entry)); };
    for (;;) {
      std::optional<Store::Listing> listing = co_await context_.store.list(prefix_);
      if (listing) {
        for (const auto& entry : entries_) listing->entries.try_emplace(entry.first);
        for (auto& [key, entry] : listing->entries) take(key, std::move(entry));
        is_loaded_ = true;
        context_.news().raise();
        co_await context_.store.watch(prefix_, listing->revision, on_change, entries_);
      }
      co_await sleep_for(context_, context_.tick() / 4);
    }
  }

  void take(const std::string& key, Entry entry) {
    if ((*this)[key].revision == entry.revision && (*this)[key].value == entry.value) return;
    if (entry.revision == 0) {
      entries_.erase(key);
    } else {
      entries_[key] = std::move(entry);
    }
    on_change_(key);
  }

  Context& context_;
  std::string prefix_;
  std::function<void(const std::string& key)> on_change_;
  Entries entries_;
  bool is_loaded_ = false;
  std::optional<base::TaskGroup> tasks_;
};

}  // namespace ketamux::fleet
