// What one worker's clients know of keys by their hashes. Both tables are hints of a fixed size.
#pragma once

#include "proxy/backend/request.h"

namespace ketamux::frontend {

// Counts the requests under way that a later one of the same client and key might overtake. Where it has none, that
// client's queue need not be searched.
class OpenKeys {
 public:
  struct Counts {
    uint32_t writes = 0;
    uint32_t reads_on_slow_path = 0;
  };

  // A number for each client, so that the same key of different clients has different counts.
  uint32_t new_salt() { return last_salt_ += 0x9e3779b9; }
  Counts& of(uint32_t salt, uint32_t hash) { return counts_[(salt + hash) % counts_.size()]; }

 private:
  std::array<Counts, 2048> counts_{};
  uint32_t last_salt_ = 0;
};

// Keys whose last value was bulky.
class BulkyKeys {
 public:
  [[nodiscard]] bool has(uint32_t hash) const { return hashes_[hash % hashes_.size()] == hash; }
  void note(uint32_t hash, bool is_bulky) {
    if (is_bulky || has(hash)) hashes_[hash % hashes_.size()] = is_bulky ? hash : 0;
  }

 private:
  std::array<uint32_t, 2048> hashes_{};
};

}  // namespace ketamux::frontend
