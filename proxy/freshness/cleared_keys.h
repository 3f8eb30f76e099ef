// The keys that a server has no leftover of, because the proxy has overwritten or deleted them there, or found them
// absent, since their floor was laid. This needs no CAS, so it works with any server.
//
// It has a fixed size. A key that is pushed out is judged by its CAS if that is possible, and else counts as evicted.
// Any worker reads and writes it.
#pragma once

#include <algorithm>
#include <array>
#include <mutex>
#include <string_view>
#include <vector>

#include "proxy/freshness/floor.h"
#include "ring/xxh3.h"

namespace ketamux::freshness {

class ClearedKeys {
 public:
  explicit ClearedKeys(size_t bytes) : buckets_(std::max<size_t>(bytes / sizeof(Bucket), 1)) {}

  void add(uint64_t server, const Floor& floor, std::string_view key) { find(server, floor, key, true); }
  bool contains(uint64_t server, const Floor& floor, std::string_view key) { return find(server, floor, key, false); }
  // For a takeover, while no worker runs. The table of a process with another size is ignored.
  [[nodiscard]] std::string_view table() const {
    return {reinterpret_cast<const char*>(buckets_.data()), buckets_.size() * sizeof(Bucket)};
  }
  void restore(std::string_view other) {
    if (other.size() == table().size()) other.copy(reinterpret_cast<char*>(buckets_.data()), other.size());
  }

 private:
  // 64-bit hashes of a key with its server and floor, the most recently used first.
  using Bucket = std::array<uint64_t, 8>;

  [[gnu::noinline]] bool find(uint64_t server, const Floor& floor, std::string_view key, bool adds) {
    // An entry under an earlier floor matches no more, and ages out.
    const uint64_t seed = server * 0x9e3779b97f4a7c15 + floor.serial;
    const XXH128_hash_t hash = XXH3_128bits_withSeed(key.data(), key.size(), seed);
    const size_t index = hash.high64 % buckets_.size();
    const std::lock_guard lock(mutexes_[index % mutexes_.size()]);
    Bucket& bucket = buckets_[index];
    auto* const slot = std::find(bucket.begin(), bucket.end() - 1, hash.low64);
    if (adds) *slot = hash.low64;
    if (*slot != hash.low64) return false;
    std::rotate(bucket.begin(), slot, slot + 1);
    return true;
  }

  std::vector<Bucket> buckets_;
  std::array<std::mutex, 64> mutexes_;  // each for every 64th bucket
};

}  // namespace ketamux::freshness
