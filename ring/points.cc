#include "ring/points.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "ring/dialect.h"

namespace ketamux::ring {
namespace {

using Points = Dialect::Points;

// A share strays from its due by about 1/sqrt(points): 1.1% here, and 8% with ketama's 160.
constexpr uint32_t kNativePoints = 8192;

struct Totals {
  uint64_t members = 0;
  uint64_t weight = 0;
  bool is_weighted = false;
};

// Each rounding is the original's: 25 equal members get 39 digests from twemproxy, and 40 from libketama.
uint64_t count_texts(Points points, uint32_t weight, const Totals& totals) {
  const float part = static_cast<float>(weight) / static_cast<float>(totals.weight);
  const auto members = static_cast<double>(totals.members);
  if (points == Points::key_hash) return 100;
  if (points == Points::sha1) return 160 * totals.members * weight / totals.weight;
  if (points == Points::md5_libketama) return static_cast<uint64_t>(static_cast<float>(part * 40.0 * members));
  if (points == Points::md5_spymemcached && !totals.is_weighted) return 40;
  return static_cast<uint64_t>(part * 40.0F * static_cast<float>(members));
}

// The member's label, a separator, and each number below `count`.
void for_each_text(const Member& member, char separator, uint64_t count, const auto& visit) {
  std::string text = std::string(member.hashed_name()) + separator;
  const size_t stem = text.size();
  text.resize(stem + std::numeric_limits<uint64_t>::digits10 + 1);
  for (uint64_t i = 0; i < count; ++i) {
    visit(std::string_view(text.data(), std::to_chars(&text[stem], text.data() + text.size(), i).ptr));
  }
}

}  // namespace

// Only bare positions are kept while they are sorted, and they are gone before the continuum builds its table. So the
// peak is hardly more than the finished ring.
Circle native_circle(std::span<const Member> members, std::span<const size_t> chosen) {
  const KeyHash hash = function_of(Hash::xxh3).hash;
  std::vector<uint32_t> positions;
  positions.reserve(chosen.size() * kNativePoints);
  for (const size_t member : chosen) {
    // The number goes into the text, not the seed: XXH3 mixes a seed into a short input so weakly that
    // similar names would share their points.
    for_each_text(members[member], '-', kNativePoints, [&](std::string_view text) { positions.push_back(hash(text)); });
  }
  const auto point_at = [&](size_t i) { return Point{positions[i], static_cast<uint32_t>(chosen[i / kNativePoints])}; };
  return {positions.size(), point_at, members.size(), Continuum::kFullCircle};
}

std::unique_ptr<Continuum> native_continuum(std::span<const Member> members) {
  return std::make_unique<Continuum>(native_circle(members, dialect_of(Style::native).sorted(members)),
                                     weights_of(members), function_of(Hash::xxh3).hash);
}

std::unique_ptr<Continuum> foreign_continuum(const Settings& settings, std::span<const Member> members,
                                             const LiveSet& live) {
  const Dialect& dialect = dialect_of(settings.style);
  const HashFunction& function = function_of(settings.hash);
  const Entries entries(members);
  Totals totals;
  for (size_t i = 0; i < entries.all.size(); ++i) {
    totals.members += live[entries.member_of[i]] ? 1 : 0;
    totals.weight += live[entries.member_of[i]] ? entries.all[i].weight : 0;
    totals.is_weighted = totals.is_weighted || entries.all[i].weight != 1;
  }

  // Dalli looks downward from the key, which is looking upward on a mirrored circle.
  const bool is_mirrored = dialect.points == Points::sha1;
  std::vector<Point> points;
  std::vector<uint32_t> has_points(members.size());
  for (const size_t entry : dialect.sorted(entries.all)) {
    const size_t member = entries.member_of[entry];
    const uint64_t texts = live[member] ? count_texts(dialect.points, entries.all[entry].weight, totals) : 0;
    const auto add = [&](uint32_t position) { points.push_back({position, static_cast<uint32_t>(member)}); };
    has_points[member] |= texts == 0 ? 0 : 1;
    for_each_text(entries.all[entry], is_mirrored ? ':' : '-', texts, [&](std::string_view text) {
      if (is_mirrored) return add(~sha1_word(text));
      if (dialect.points == Points::key_hash) return add(function.hash(text));
      std::ranges::for_each(md5_words(text), add);
    });
  }

  // The points that a narrow hash cannot reach gather at the end of its range, where only the first of them counts.
  std::ranges::stable_sort(points, {}, &Point::position);
  for (Point& point : points)
    point.position = static_cast<uint32_t>(std::min<uint64_t>(point.position, function.range - 1));
  const KeyHash mirrored = [](std::string_view key) { return ~crc32a(key); };
  return std::make_unique<Continuum>(points, std::move(has_points), is_mirrored ? mirrored : function.hash,
                                     function.range);
}

}  // namespace ketamux::ring
