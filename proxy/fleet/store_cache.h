// A copy of the store's keys under one prefix, kept up to date. It may lag, but never shows changes out of order.
#pragma once

#include "proxy/fleet/context.h"

namespace ketamux::fleet {

class StoreCache {
 public:
  // `on_change` is called for each key that has changed, when the copy has it.
  StoreCache(Context& context, std::string prefix, std::function<void(const std::string& key)> on_change);

  // Makes is_loaded() false until the copy has all that was committed before this call.
  void reload();
  [[nodiscard]] bool is_loaded() const { return is_loaded_; }
  [[nodiscard]] const Entry& operator[](const std::string& key) const;
  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  base::Task<> run();
  void take(const std::string& key, Entry entry);

  Context& context_;
  std::string prefix_;
  std::function<void(const std::string& key)> on_change_;
  Entries entries_;
  bool is_loaded_ = false;
  std::optional<base::TaskGroup> tasks_;
};

}  // namespace ketamux::fleet
