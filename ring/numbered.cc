#include "ring/numbered.h"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <map>

#include "ring/few.h"
#include "ring/xxh3.h"

namespace ketamux::ring {
namespace {

constexpr unsigned kFurcTries = 32;
constexpr unsigned kFurcStride = 23;

// An endless run of bits that follows from a key: its hash, the hash of that, and so on.
class BitStream {
 public:
  explicit BitStream(std::string_view key) { words_.push_back(murmur64a(key)); }

  bool at(unsigned index) {
    while (words_.size() <= index / 64) {
      const uint64_t last = htole64(words_[words_.size() - 1]);
      words_.push_back(murmur64a({reinterpret_cast<const char*>(&last), sizeof last}));
    }
    return (words_[index / 64] >> index % 64 & 1) != 0;
  }

 private:
  Few<uint64_t, kFurcTries * kFurcStride * kFurcStride / 64 + 1> words_;
};

// mcrouter's Ch3.
size_t furc(std::string_view key, size_t count) {
  if (count == 1) return 0;
  BitStream bits(key);
  auto digits = static_cast<unsigned>(std::bit_width(count - 1));
  unsigned at = digits;
  for (unsigned tries = 0; tries < kFurcTries; ++tries, at += kFurcStride * digits) {
    for (; !bits.at(at); at = digits) {
      if (--digits == 0) return 0;
    }
    size_t number = 1;
    for (unsigned digit = 1; digit < digits; ++digit) number = 2 * number + (bits.at(at + kFurcStride * digit) ? 1 : 0);
    if (number < count) return number;
  }
  return 0;
}

}  // namespace

Numbered::Numbered(const Settings& settings, std::span<const Member> members, LiveSet live)
    : method_(settings.distribution), live_(std::move(live)) {
  std::map<std::string_view, size_t> list_of_zone;
  for (size_t i = 0; i < members.size(); ++i) {
    if (members[i].is_spare) continue;
    const std::string_view zone = settings.replicas > 1 ? std::string_view(members[i].zone) : "";
    const size_t list = list_of_zone.emplace(zone, lists_.size()).first->second;
    lists_.resize(list_of_zone.size());
    lists_[list].push_back(i);
  }
}

template <typename Admit>
size_t Numbered::first_for(std::string_view key, const Admit& admits) const {
  const auto can_own = [&](size_t member) { return live_[member] && admits(member); };
  for (const std::vector<size_t>& list : lists_) {
    const size_t home =
        list[method_ == Method::furc ? furc(key, list.size()) : (crc32a(key) & 0x7fffffff) % list.size()];
    if (can_own(home)) return home;
  }
  // Draws that depend on the key alone, and then every member in turn.
  constexpr uint64_t kDraws = 64;
  for (const std::vector<size_t>& list : lists_) {
    uint64_t draw = xxh3(key);
    for (uint64_t step = 0; step < kDraws + list.size(); ++step) {
      const uint64_t bytes = htole64(draw);
      draw = step < kDraws ? XXH3_64bits(&bytes, sizeof bytes) : draw % list.size() + 1;
      if (can_own(list[draw % list.size()])) return list[draw % list.size()];
    }
  }
  return kNobody;
}

size_t Numbered::owner(std::string_view key) const {
  return first_for(key, [](size_t /*member*/) { return true; });
}

size_t Numbered::owner_among(std::string_view key, const Eligible& eligible) const { return first_for(key, eligible); }

std::vector<double> Numbered::shares() const {
  std::vector<double> shares(live_.size());
  const auto count_live = [this](const std::vector<size_t>& list) {
    return static_cast<double>(std::ranges::count_if(list, [this](size_t member) { return live_[member]; }));
  };
  const auto deal = [&](const std::vector<size_t>& list, double each) {
    for (const size_t member : list) shares[member] += live_[member] ? each : 0;
  };
  double left = 1;
  for (const std::vector<size_t>& list : lists_) {
    deal(list, left / static_cast<double>(list.size()));
    left *= 1 - count_live(list) / static_cast<double>(list.size());
  }
  const auto first = std::ranges::find_if(lists_, [&](const auto& list) { return count_live(list) > 0; });
  if (first != lists_.end()) deal(*first, left / count_live(*first));
  return shares;
}

}  // namespace ketamux::ring
