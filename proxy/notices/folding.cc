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

}  // namespace

bool replaces(const Ticked<Past>& fold, const Ticked<Past>& entry) {
  if (!fold.is_fold || entry.tick > fold.tick) return false;
  return fold.of == Past::Of::all_keys || (entry.of == Past::Of::ring && homes_only(entry.coverage) == fold.coverage);
}

void fold(News& news, Id in_use, const Ids& running, Tick settled) {
  std::vector<const Ticked<Past>*> rings;
  for (const auto& [key, entry] : news.past()) {
    if (entry.of == Past::Of::ring) rings.push_back(&entry);
  }
  if (rings.size() <= kMostPastRings) return;
  std::ranges::sort(rings, {}, &Ticked<Past>::tick);
  // The oldest that has an even older one with the same homes; else the oldest of all.
  Ticked<Past> made{{.of = Past::Of::all_keys, .is_fold = true}, rings[0]->tick};
  for (auto entry = rings.begin(); entry != rings.end() - 1 && made.of == Past::Of::all_keys; ++entry) {
    const Ticked<Past> of_homes{
        {.coverage = homes_only((*entry)->coverage), .is_fold = true}, (*entry)->tick, (*entry)->tags};
    if (std::any_of(rings.begin(), entry, [&](const auto* older) { return replaces(of_homes, *older); }))
      made = of_homes;
  }
  if (made.tick >= settled) return;
  for (const auto& [key, entry] : news.past()) {
    if (!replaces(made, entry) || key == in_use) continue;  // that one gets a new entry when it ends
    if (running.contains(key)) return;
    made.parts.push_back({key, entry.tick, entry.of == Past::Of::debt});
  }
  news.put_past(ring::xxh3("fold" + write(made.coverage)), made, made.tick, made.tags);
}

}  // namespace ketamux::notices
