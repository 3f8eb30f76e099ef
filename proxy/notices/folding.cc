#include "proxy/notices/folding.h"

#include <algorithm>

#include "ring/xxh3.h"

namespace ketamux::notices {
namespace {

// Each entry costs a look at its ring for many requests. The rest of kMostPastRings is for changes during a renewal.
constexpr size_t kShortPast = 6;
constexpr size_t kFoldedAfterRenewal = 4;

// The full ring of the same layout. It forgets that stand-ins and sources kept up with their keys.
Coverage homes_only(Coverage coverage) {
  coverage.rings.resize(std::min<size_t>(coverage.rings.size(), 1));
  for (Spread& spread : coverage.rings) spread = {spread.layout, spread.servers};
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

Entries rings_in(const News& news) {
  Entries rings;
  for (const auto& [key, entry] : news.past()) {
    if (entry.of == Past::Of::ring) rings.push_back(&entry);
  }
  std::ranges::sort(rings, {}, &Ticked<Past>::tick);
  return rings;
}

// With the tick of the oldest entry for which it replaces an even older one. The newest entry has to stay.
std::optional<Ticked<Past>> fold_of(const Entries& rings, Coverage (*narrow)(Coverage)) {
  for (auto entry = rings.begin(); entry != rings.end() - 1; ++entry) {
    const Ticked<Past> made{{.coverage = narrow((*entry)->coverage), .is_fold = true}, (*entry)->tick, (*entry)->tags};
    if (std::any_of(rings.begin(), entry, [&](const auto* older) { return replaces(made, 0, *older); })) return made;
  }
  return std::nullopt;
}

// Pools with the same ring and different routes each renew their own keys, so one with no copier is never done.
bool is_renewed(const News& news, const Identities& holders, Tick tick) {
  Ids copiers;
  for (const auto& [owner, notice] : news.notices()) {
    if (!notice.is_stopped && !notice.is_remote) copiers.insert(notice.copier);
  }
  return !copiers.empty() && !holders.empty() && std::ranges::all_of(copiers, [&](Id copier) {
    return std::ranges::includes(renewed_by(news, copier, tick), holders);
  });
}

// The ring in use will take the place of those that it covers at no cost, so they do not count, and the end of a
// warm-up forgets nothing. Several such ends in a row leave two entries: the newest, and a fold of the others.
bool is_too_long(const Entries& rings, const Coverage& in_use) {
  const auto is_covered = [&](const auto* entry) { return is_within(in_use, entry->coverage); };
  return rings.size() > kMostPastRings + std::count_if(rings.end() - 2, rings.end(), is_covered);
}

std::optional<Ticked<Past>> next_fold(const News& news, const Coverage& in_use, const Identities& holders) {
  const Entries rings = rings_in(news);
  if (rings.size() <= kShortPast) return std::nullopt;
  const auto all_keys_up_to = [](const Ticked<Past>* entry) {
    return Ticked<Past>{{.of = Past::Of::all_keys, .is_fold = true}, entry->tick};
  };
  const auto unrenewed = std::find_if(rings.begin(), rings.end() - 1,
                                      [&](const auto* entry) { return !is_renewed(news, holders, entry->tick); });
  if (unrenewed != rings.begin()) return all_keys_up_to(unrenewed[-1]);
  if (rings.size() <= kMostPastRings) return std::nullopt;
  if (auto covering = fold_of(rings, [](Coverage same) { return same; })) return covering;
  if (!is_too_long(rings, in_use)) return std::nullopt;
  Ticked<Past> made = fold_of(rings, homes_only).value_or(all_keys_up_to(rings[0]));
  made.costs_misses = true;
  return made;
}

// The digest takes the entries with today's homes once an outage is over, but not while a member stays drained.
bool is_lasting(const Coverage& entry, const Coverage& in_use, bool has_member_out) {
  return homes_only(entry) != homes_only(in_use) || (!has_member_out && !in_use.rings[0].flipped.empty());
}

}  // namespace

bool replaces(const Ticked<Past>& fold, Id key, const Ticked<Past>& entry) {
  const auto is_it = [&](const Past::Part& part) { return part.key == key && part.tick >= entry.tick; };
  if (fold.is_digest) return std::ranges::any_of(fold.parts, is_it);
  if (!fold.is_fold || entry.tick > fold.tick) return false;
  return fold.of == Past::Of::all_keys || (entry.of == Past::Of::ring && is_within(fold.coverage, entry.coverage));
}

Tick renewal_due(const News& news, const Ring& in_use, bool has_member_out) {
  if (news.past().size() <= kShortPast) return 0;
  const Entries rings = rings_in(news);
  std::vector<Tick> lasting;
  for (auto entry = rings.begin(); entry != rings.end(); ++entry) {
    const Coverage& coverage = (*entry)->coverage;
    const auto covers_it = [&](const auto* later) { return is_within(later->coverage, coverage); };
    if (coverage != in_use.coverage && is_lasting(coverage, in_use.coverage, has_member_out) &&
        std::none_of(entry + 1, rings.end(), covers_it))
      lasting.push_back((*entry)->tick);
  }
  return lasting.size() > kShortPast ? lasting[kFoldedAfterRenewal - 1] : 0;
}

Identities renewed_by(const News& news, Id copier, Tick tick) {
  Identities servers;
  for (const auto& [owner, notice] : news.notices()) {
    for (const Renewed& each : notice.renewed) {
      if (notice.copier == copier && each.up_to >= tick) servers.insert(each.servers.begin(), each.servers.end());
    }
  }
  return servers;
}

Tick forgotten_up_to(const News& news) {
  Tick tick = 0;
  for (const auto& [key, past] : news.past()) {
    if (past.costs_misses) tick = std::max(tick, past.tick);
  }
  return tick;
}

void fold(News& news, const Ring& in_use, const Identities& holders, const Ids& running, Tick settled) {
  if (news.past().size() <= kShortPast) return;
  std::optional<Ticked<Past>> next = next_fold(news, in_use.coverage, holders);
  if (!next || next->tick >= settled) return;
  Ticked<Past>& made = *next;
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
