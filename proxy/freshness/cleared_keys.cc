#include "proxy/freshness/cleared_keys.h"

#include <algorithm>

#include "ring/xxh3.h"

namespace ketamux::freshness {

bool ClearedKeys::find(uint64_t server, const Floor& floor, std::string_view key, bool adds) {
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

}  // namespace ketamux::freshness
