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

bool replaces(const Ticked<Past>& fold, Id key, const Ticked<Past>& entry) {
  const auto is_it = [&](const Past::Part& part) { return part.key == key && part.tick >= entry.tick; };
  if (fold.is_digest) return std::ranges::any_of(fold.parts, is_it);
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
    if (std::any_of(rings.begin(), entry, [&](const auto* older) { return replaces(of_homes, 0, *older); }))
      made = of_homes;
  }
  if (made.tick >= settled) return;
  for (const auto& [key, entry] : news.past()) {
    if (!replaces(made, key, entry) || key == in_use) continue;  // that one gets a new entry when it ends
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
