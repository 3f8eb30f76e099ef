// A proxy that stops while it owes a server leaves its journals as items on another server, and names those in its
// last notice. A proxy that owes the same servers, or the next to start, takes them over, and so those servers keep
// their unchanged keys.
#pragma once

#include "proxy/control/health/monitor.h"

namespace ketamux::control {

class LeftJournals {
 public:
  using Parts = std::vector<notices::JournalPart>;

  LeftJournals(MonitorContext& context, std::function<void()> on_fetched)
      : context_(context), on_fetched_(std::move(on_fetched)) {}

  // Stores the journals of these servers, if it can.
  base::Task<> leave(const std::vector<Monitor*>& monitors, notices::Identities debts, notices::Id cache);
  // Where they are. Empty if they were not stored.
  [[nodiscard]] const Parts& parts() const { return left_; }

  // Adds a stopped proxy's journals to those of the monitors, if they have been fetched. If not, it begins that.
  bool take(const notices::Notice& stopped, const std::vector<Monitor*>& monitors, notices::Id cache);
  [[nodiscard]] bool is_fetching() const { return !fetching_.empty(); }
  // They are gone, damaged, or those of another cache.
  [[nodiscard]] bool is_lost(const Parts& parts) const { return lost_.contains(parts.front()); }
  // It is about to end.
  void forget(const Monitor& monitor);

  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  base::Task<> fetch(Monitor& holder);

  MonitorContext& context_;
  std::function<void()> on_fetched_;
  Parts left_;
  Parts wanted_;
  std::optional<std::string> fetched_;  // of those
  const Monitor* holder_ = nullptr;
  std::set<notices::JournalPart> lost_;
  base::TaskGroup fetching_;
};

}  // namespace ketamux::control
