// Lets one tour at a time, of all threads, change a key. Nobody blocks: a waiter is called back, in its turn.
#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <unordered_map>

namespace ketamux::routing {

// The empty key stands for all.
class KeyLocks {
 public:
  using Grant = std::function<void()>;

  // True if it is taken now. Otherwise `grant` is called when it is, from any thread.
  bool lock(std::string_view key, Grant grant);
  void unlock(std::string_view key);

 private:
  struct Waiter {
    std::string key;
    Grant grant;
  };

  [[nodiscard]] bool may_join(const std::string& key) const {
    return key.empty() ? held_.empty() : !held_.contains("");
  }
  bool join(Waiter& waiter);

  std::mutex mutex_;
  std::unordered_map<std::string, std::list<Grant>> held_;  // each with those who wait for it
  std::list<Waiter> outside_;                               // one who wants all keys, and whoever came later
};

}  // namespace ketamux::routing
