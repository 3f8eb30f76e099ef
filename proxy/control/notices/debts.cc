#include "proxy/control/notices/debts.h"

namespace ketamux::control {

using notices::Identities;

// A proxy goes into debt with any server that misses a write which it began alone, even if another proxy has come
// since. Among others, that would make the server useless to all of them, so there it has to leave the ring first.
Debts::Journals Debts::look_at_journals(const Situation& situation) {
  const bool has_acted_alone = std::exchange(may_act_alone_, situation.may_act_alone) || situation.may_act_alone;
  const bool owes_misses = !situation.has_peers || has_acted_alone;
  Journals journals;
  auto misses_before = std::exchange(misses_, {});
  for (Monitor* const monitor : situation.monitors) {
    if (!monitor->was_in_a_view()) continue;
    const notices::Identity server = monitor->role().identity;
    journals.known.insert(server);
    const freshness::Journal& journal = monitor->server()->journal;
    const uint64_t misses = journal.misses();
    const uint64_t before = misses_before.empty() ? misses : misses_before[monitor];
    const bool hides_items = journal.hides_items();
    misses_[monitor] = !owes_misses || hides_items ? misses : before;
    if (!hides_items) continue;
    journals.unpaid.emplace(server, monitor);
    if (owes_misses && (misses != before || debts_.contains(server))) debts_[server].last_wanted = situation.now;
  }
  return journals;
}

Identities Debts::settle(const Situation& situation) {
  const auto& [needed, monitors, has_peers, may_act_alone, lease, now] = situation;
  const auto [known, unpaid] = look_at_journals(situation);
  for (const notices::Identity server : needed) debts_.try_emplace(server, Debt{now - lease});

  Identities lost;
  for (auto entry = debts_.begin(); entry != debts_.end();) {
    auto& [server, debt] = *entry;
    if (needed.contains(server) && has_peers) debt.last_wanted = now;
    // So that a server which refuses writes now and then does not cost a round of posts each time.
    debt.is_open = needed.contains(server) || (!has_peers && now - debt.last_wanted < lease / 10);
    const auto [first, end] = unpaid.equal_range(server);
    const auto is_down = [](const auto& each) { return !each.second->health().is_up(); };
    const bool may_be_paid = first != end && now - debt.last_wanted < lease && std::none_of(first, end, is_down);
    if (debt.is_open || in_use_.contains(server) || may_be_paid) {
      ++entry;
      continue;
    }
    if (first != end || !known.contains(server)) lost.insert(server);
    std::for_each(first, end, [](const auto& each) { each.second->server()->journal.waive(); });
    entry = debts_.erase(entry);
  }
  return lost;
}

Identities Debts::claimed() const {
  Identities servers;
  for (const auto& entry : debts_) servers.insert(entry.first);
  return servers;
}

Identities Debts::open() const {
  Identities servers;
  for (const auto& [server, debt] : debts_) {
    if (debt.is_open) servers.insert(server);
  }
  return servers;
}

}  // namespace ketamux::control
