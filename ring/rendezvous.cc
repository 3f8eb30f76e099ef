#include "ring/rendezvous.h"

#include <endian.h>

#include <array>
#include <bit>
#include <map>

#include "ring/dialect.h"
#include "ring/xxh3.h"

namespace ketamux::ring {
namespace {

uint64_t draw_for(uint64_t name_hash, uint64_t key_hash) {
  const std::array<uint64_t, 2> pair{htole64(name_hash), htole64(key_hash)};
  return XXH3_64bits(pair.data(), sizeof pair);
}

// -log2(draw / 2^64) with 32 fractional bits, by repeated squaring. Integers give the same placement on every machine
// and with every C library, which floating point does not promise.
uint64_t negative_log2(uint64_t draw) {
  const int zeros = std::countl_zero(draw | 1);
  uint64_t mantissa = ((draw | 1) << zeros) >> 32;  // 1.0 is 2^31
  uint64_t fraction = 0;
  for (int bit = 0; bit < 32; ++bit) {
    mantissa = (mantissa * mantissa) >> 31;
    const uint64_t carry = mantissa >> 32;
    fraction = (fraction << 1) | carry;
    mantissa >>= carry;
  }
  return (static_cast<uint64_t>(zeros + 1) << 32) - fraction;
}

}  // namespace

Rendezvous::Rendezvous(std::span<const Member> members, const LiveSet& live) : shares_(weight_shares(members, live)) {
  std::map<uint32_t, std::vector<Entrant>> by_weight;
  for (const size_t member : dialect_of(Style::native).sorted(members)) {
    if (live[member]) by_weight[members[member].weight].push_back({xxh3(members[member].name), member});
  }
  for (auto& [weight, entrants] : by_weight) classes_.push_back({weight, std::move(entrants)});
}

template <typename Admit>
size_t Rendezvous::winner(std::string_view key, const Admit& admits) const {
  const uint64_t key_hash = xxh3(key);
  size_t best = kNobody;
  uint64_t best_cost = 1;
  uint64_t best_weight = 0;
  for (const WeightClass& weight_class : classes_) {
    size_t leader = kNobody;
    uint64_t highest = 0;
    for (const Entrant& entrant : weight_class.entrants) {
      const uint64_t draw = draw_for(entrant.name_hash, key_hash);
      if ((draw > highest || leader == kNobody) && admits(entrant.member)) {
        leader = entrant.member;
        highest = draw;
      }
    }
    if (classes_.size() == 1) return leader;
    const uint64_t cost = negative_log2(highest);
    if (leader != kNobody && cost * best_weight < best_cost * weight_class.weight) {
      best = leader;
      best_cost = cost;
      best_weight = weight_class.weight;
    }
  }
  return best;
}

size_t Rendezvous::owner(std::string_view key) const {
  return winner(key, [](size_t /*member*/) { return true; });
}

size_t Rendezvous::owner_among(std::string_view key, const Eligible& eligible) const { return winner(key, eligible); }

}  // namespace ketamux::ring
