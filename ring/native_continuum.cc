#include "ring/native_continuum.h"

#include "ring/xxh3.h"

namespace ketamux::ring {
namespace {

// A share strays from its due by about 1/sqrt(points): 1.1% here, and 8% with ketama's 160.
constexpr uint32_t kPointsPerMember = 8192;

uint32_t position_of(std::string_view text) { return static_cast<uint32_t>(xxh3(text) >> 32); }

}  // namespace

std::unique_ptr<Continuum> native_continuum(std::span<const Member> members) {
  std::vector<Point> points;
  points.reserve(members.size() * kPointsPerMember);
  std::vector<uint32_t> weights(members.size());
  for (const size_t member : order_by_name(members)) {
    weights[member] = members[member].weight;
    // The number goes into the text, not the seed: XXH3 mixes a seed into a short input so weakly that
    // similar names would share their points.
    std::string label = members[member].name + '-';
    const size_t stem = label.size();
    for (uint32_t i = 0; i < kPointsPerMember; ++i) {
      label.resize(stem);
      label += std::to_string(i);
      points.push_back({position_of(label), static_cast<uint32_t>(member)});
    }
  }
  return std::make_unique<Continuum>(std::move(points), std::move(weights), position_of);
}

}  // namespace ketamux::ring
