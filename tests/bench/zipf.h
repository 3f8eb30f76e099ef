// Draws ranks by Zipf's law in constant time, with Vose's alias method.
#pragma once

#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

namespace bench {

class Zipf {
 public:
  Zipf(uint32_t count, double exponent) : slots_(count) {
    std::vector<double> weights(count);
    for (uint32_t rank = 0; rank < count; ++rank) weights[rank] = std::pow(rank + 1, -exponent);
    const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / count;
    std::vector<uint32_t> light;
    std::vector<uint32_t> heavy;
    for (uint32_t rank = 0; rank < count; ++rank) {
      weights[rank] /= mean;
      slots_[rank] = {UINT32_MAX, rank};
      (weights[rank] < 1 ? light : heavy).push_back(rank);
    }
    while (!light.empty() && !heavy.empty()) {
      const uint32_t taker = light.back();
      const uint32_t giver = heavy.back();
      light.pop_back();
      slots_[taker] = {static_cast<uint32_t>(weights[taker] * UINT32_MAX), giver};
      weights[giver] -= 1 - weights[taker];
      if (weights[giver] >= 1) continue;
      heavy.pop_back();
      light.push_back(giver);
    }
  }

  // From 0, which is the most frequent.
  uint32_t rank(uint64_t random_bits) const {
    const auto own = static_cast<uint32_t>((random_bits >> 32) * slots_.size() >> 32);
    return static_cast<uint32_t>(random_bits) < slots_[own].own_share ? own : slots_[own].alias;
  }

 private:
  struct Slot {
    uint32_t own_share, alias;
  };
  std::vector<Slot> slots_;
};

}  // namespace bench
