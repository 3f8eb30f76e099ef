#include "proxy/control/warm_up.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ring/dialect.h"

namespace ketamux::control {
namespace {

using freshness::History;

// An address that its name has left may soon be someone else's server.
bool has_moved(const Monitor& monitor) { return !monitor.locator().moved_to().empty(); }

// Whether a key may leave a server that can still be asked for it.
bool moves_keys_from(const Monitors& sources, const History& history, const History::Next& next) {
  if (next.layout != history.layout()) return true;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (history.live()[i] != next.live[i] && (next.live[i] || !keeps_places_on_failure(next.layout->settings)))
      return true;
    if (sources[i] && sources[i]->is_reachable() && (!next.live[i] || next.origins[i] != i)) return true;
  }
  return false;
}

}  // namespace

void WarmUp::begin(const History& history, const Roster& roster, const History::Next& next, net::Time now) {
  // The sources have missed the writes that were routed to another pool.
  if (next.scope->gains_over(*history.scope())) return windows_.clear();

  Monitors sources = roster.monitors;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!history.live()[i] || has_moved(*sources[i])) sources[i].reset();
  }
  if (!moves_keys_from(sources, history, next)) return;
  windows_.push_front({std::make_shared<History>(history), std::move(sources), now});
  if (windows_.size() > routing::kMostSourceRings) windows_.pop_back();
}

bool WarmUp::trim(const Roster& roster, net::Time now) {
  bool changed =
      std::erase_if(windows_, [&](const Window& window) { return window.start + roster.pool->warm_up <= now; }) != 0;
  for (const auto& source : leaving(roster)) {
    // Under another spelling it is in the pool again, and clearing it as a source would undo each write.
    const auto is_same = [&](const auto& member) {
      return member->locator().endpoint() == source->locator().endpoint();
    };
    if (!has_moved(*source) && std::ranges::none_of(roster.monitors, is_same)) continue;
    for (Window& window : windows_) std::ranges::replace(window.sources, source, nullptr);
    changed = true;
  }
  return changed;
}

Monitors WarmUp::leaving(const Roster& roster) const {
  Monitors found;
  std::unordered_set<const Monitor*> seen;
  for (const Window& window : windows_) {
    for (const auto& source : window.sources) {
      if (source && roster.index_of(*source) == ring::kNobody && seen.insert(source.get()).second)
        found.push_back(source);
    }
  }
  return found;
}

std::vector<routing::Snapshot::SourceRing> WarmUp::source_rings(const Monitors& all) const {
  std::unordered_map<const Monitor*, size_t> numbers{{nullptr, ring::kNobody}};
  for (size_t i = 0; i < all.size(); ++i) numbers[all[i].get()] = i;
  std::vector<routing::Snapshot::SourceRing> rings;
  for (const Window& window : windows_) {
    rings.push_back({window.history, {}});
    for (const auto& source : window.sources) rings.back().backends.push_back(numbers.at(source.get()));
  }
  return rings;
}

}  // namespace ketamux::control
