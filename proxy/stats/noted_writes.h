// The last sampled write of each of some thousand keys, so that a miss can be explained. Any thread may call it.
#pragma once

#include <mutex>

#include "proxy/stats/request_record.h"

namespace ketamux::stats {

struct NotedWrite {
  enum class Kind : uint8_t { stored, touched, deleted, failed };

  Time time;
  int32_t exptime = 0;  // as the client gave it
  Kind kind = Kind::stored;
};

// Keys share its slots by hash, so a later one may take another's place.
class NotedWrites {
 public:
  void add(std::string_view pool, std::string_view key, const NotedWrite& write) {
    const uint64_t hash = hash_of(pool, key);
    const std::lock_guard lock(mutex_);
    slots_[hash % slots_.size()] = {hash, write};
  }

  [[nodiscard]] std::optional<NotedWrite> last_of(std::string_view pool, std::string_view key) const {
    const uint64_t hash = hash_of(pool, key);
    const std::lock_guard lock(mutex_);
    const Slot& slot = slots_[hash % slots_.size()];
    return slot.hash == hash ? std::optional(slot.write) : std::nullopt;
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    NotedWrite write;
  };

  static uint64_t hash_of(std::string_view pool, std::string_view key) {
    return 3 * std::hash<std::string_view>()(pool) + std::hash<std::string_view>()(key);
  }

  mutable std::mutex mutex_;
  std::array<Slot, 8192> slots_{};
};

}  // namespace ketamux::stats
