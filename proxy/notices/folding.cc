#include "proxy/notices/folding.h"

#include <algorithm>

#include "ring/xxh3.h"

namespace ketamux::notices {
namespace {

// The full ring of the same layout. It forgets that stand-ins and sources kept up with their keys.
Coverage homes_only(Coverage coverage) {
  coverage.rings.resize(std::min<size_t>(coverage.rings.size(), 1));
  for (Spread& spread : coverage.rings) spread.flipped.clear();
  return coverage;
}

// Whether a server that got a key's writes under the first is sure to have got them under the second.
bool is_within(const Coverage& fold, const Coverage& entry) {
  if (fold.pool != entry.pool || fold.rules != entry.rules || fold.rings.empty() != entry.rings.empty()) return false;
  if (fold.rings.empty()) return true;
  const auto is_source = [&](const Spread& each) {
    return std::count(entry.rings.begin() + 1, entry.rings.end(), each);
  };
  return (fold.rings[0] == entry.rings[0] || fold.rings[0] == homes_only(entry).rings[0]) &&
         std::all_of(fold.rings.begin() + 1, fold.rings.end(), is_source);
}

using Entries = std::vector<const Ticked<Past>*>;  // the oldest first

// With the tick of the oldest entry for which it replaces an even older one. The newest entry has to stay.
std::optional<Ticked<Past>> fold_of(const Entries& rings, bool forgets_outage) {
  for (auto entry = rings.begin(); entry != rings.end() - 1; ++entry) {
    if (forgets_outage && !(*entry)->is_of_outage) continue;
    const Coverage& coverage = (*entry)->coverage;
    const Ticked<Past> made{{.coverage = forgets_outage ? homes_only(coverage) : coverage,
                             .is_fold = true,
                             .is_of_outage = (*entry)->is_of_outage},
                            (*entry)->tick,
                            (*entry)->tags};
    if (std::any_of(rings.begin(), entry, [&](const auto* older) { return replaces(made, 0, *older); })) return made;
  }
  return std::nullopt;
}

// Outages can pile entries up faster than items are renewed. Changes of the layout cannot.
Ticked<Past> cheapest_fold(const Entries& rings, const Coverage& in_use) {
  const auto has_other_homes = [homes = homes_only(in_use)](const auto* each) {
    return homes_only(each->coverage) != homes;
  };
  const bool is_oldest_renewed = std::cmp_greater_equal(std::ranges::count_if(rings, has_other_homes), kAgeOfOldItems);
  std::optional<Ticked<Past>> made = fold_of(rings, false);
  if (!made && !is_oldest_renewed) made = fold_of(rings, true);
  return made.value_or(Ticked<Past>{{.of = Past::Of::all_keys, .is_fold = true}, rings[0]->tick});
}

}  // namespace

bool replaces(const Ticked<Past>& fold, Id key, const Ticked<Past>& entry) {
  const auto is_it = [&](const Past::Part& part) { return part.key == key && part.tick >= entry.tick; };
  if (fold.is_digest) return std::ranges::any_of(fold.parts, is_it);
  if (!fold.is_fold || entry.tick > fold.tick) return false;
  return fold.of == Past::Of::all_keys || (entry.of == Past::Of::ring && is_within(fold.coverage, entry.coverage));
}

void fold(News& news, const Ring& in_use, const Ids& running, Tick settled) {
  Entries rings;
  for (const auto& [key, entry] : news.past()) {
    if (entry.of == Past::Of::ring) rings.push_back(&entry);
  }
  if (rings.size() <= kMostPastRings) return;
  std::ranges::sort(rings, {}, &Ticked<Past>::tick);
  Ticked<Past> made = cheapest_fold(rings, in_use.coverage);
  if (made.tick >= settled) return;
  for (const auto& [key, entry] : news.past()) {
    if (!replaces(made, key, entry) || key == in_use.past) continue;  // that one gets a new entry when it ends
    if (running.contains(key)) return;
    made.parts.push_back({key, entry.tick, entry.of == Past::Of::debt});
  }
  news.put_past(ring::xxh3("fold" + write(made.coverage)), made, made.tick, made.tags);
}

void digest(News& news, std::vector<Past::Part> parts, const Identities& members) {
  // So that a board which is behind brings none of them back.
  constexpr size_t kMostSpent = 16;
  for (const auto& [key, entry] : news.past()) {
    if (!entry.is_digest) continue;
    parts.insert(parts.end(), entry.parts.begin(), entry.parts.end());
    parts.push_back({key, entry.tick});
  }
  std::ranges::sort(parts, std::greater(), [](const Past::Part& each) { return std::pair(each.tick, each.key); });
  Past made{.of = Past::Of::all_keys, .is_fold = true, .is_digest = true};
  Identities open = members;
  size_t spent = 0;
  for (Past::Part& part : parts) {
    // A server's latest floor is its highest.
    std::erase_if(part.servers, [&](Identity server) { return open.erase(server) == 0; });
    const bool is_held = news.past().contains(part.key) && news.past().at(part.key).tick <= part.tick;
    if (!part.servers.empty() || is_held || ++spent <= kMostSpent) made.parts.push_back(std::move(part));
  }
  news.put_past(ring::xxh3(write(made)), made, made.parts[0].tick, news.tags());
}

}  // namespace ketamux::notices
