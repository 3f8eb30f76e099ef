// Lets one thread at a time change a key that has several places, a leftover or a missed write. Nobody blocks: a waiter
// is called back. Any thread may call it.
#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <unordered_map>

namespace ketamux::shared {

class KeyLocks {
 public:
  struct Claim {
    std::string_view key;            // empty for all keys
    std::function<void()> on_grant;  // called from any thread, for a claim that had to wait
  };

  // True if it is granted now. Otherwise it waits, in order, provided that it has an `on_grant`.
  bool add(Claim& claim);
  // Of one that is granted or waits.
  void remove(Claim& claim);

 private:
  using Claims = std::list<Claim*>;

  [[nodiscard]] bool may_line_up(std::string_view key) const {
    return key.empty() ? lines_.empty() : !lines_.contains("");
  }
  bool line_up(Claim& claim);

  std::mutex mutex_;
  std::unordered_map<std::string, Claims> lines_;  // for each key: the holder, and then those who wait
  Claims outside_;                                 // a claim of all keys that waits, and those that came later
};

}  // namespace ketamux::shared
