#include "proxy/fleet/votes.h"

#include <algorithm>

#include "proxy/control/health/monitor.h"

namespace ketamux::fleet {

using pool::ServerId;
using pool::State;

std::map<ServerId, Votes::Tally> Votes::tally(const Roster& roster) {
  std::map<ServerId, Tally> tallies;
  for (const auto& entry : roster.members) {
    const Report& report = *entry.second.report;
    for (const ServerId id : report.down) ++tallies[id].down;
    for (const ServerId id : report.recovering) ++tallies[id].recovering;
    for (const ServerId id : report.unprobed) ++tallies[id].unprobed;
    for (const auto& [id, endpoint] : report.moved) ++tallies[id].moved_to[endpoint];
  }
  return tallies;
}

bool Votes::count(const Roster& roster, const pool::View& view, const Servers& suspects, net::Time now) {
  std::map<ServerId, Tally> tallies = tally(roster);
  std::set<std::pair<std::string, std::string>> drains;
  for (const auto& entry : roster.drains) drains.emplace(entry.second.pool, entry.second.backend);

  bool has_changed = false;
  std::map<ServerId, Case> cases;
  for (size_t i = 0; i < view.pools.size(); ++i) {
    const conf::Pool& settings = view.config->pools[i];
    for (const conf::Backend& backend : settings.backends) {
      if (backend.is_drained) drains.emplace(settings.name, backend.name);
    }
    const Servers on_ring(view.pools[i]->placement.servers.begin(), view.pools[i]->placement.servers.end());
    for (const auto& [id, server] : view.pools[i]->servers) {
      const Case first{{server.state, server.is_up}};
      Case& each = cases[id] = cases_.contains(id) ? cases_[id] : first;
      each.is_suspect = suspects.contains(id);
      const Verdict before = each.verdict;
      Verdict& verdict = each.verdict;
      const State health = health_of(each, tallies[id], server.is_up, roster.members.size(), now);
      verdict.is_fit = health == State::up;
      verdict.state = on_ring.contains(id) && drains.contains({settings.name, server.name}) ? State::drained : health;
      verdict.moved_to = new_endpoint(tallies[id], roster.members.size());
      has_changed = has_changed || verdict != before;
    }
  }
  cases_ = std::move(cases);
  return has_changed;
}

// With a tie, or while most have not probed it, a server stays as it is.
State Votes::health_of(Case& each, const Tally& tally, bool is_up, size_t registrations, net::Time now) const {
  const size_t probed = registrations - tally.unprobed;
  const size_t fit = probed - tally.down - tally.recovering;
  const bool is_probed_by_most = 2 * probed > registrations;
  each.fit_for_most_since =
      !is_up && 2 * fit > registrations ? std::optional(each.fit_for_most_since.value_or(now)) : std::nullopt;
  if (is_up) return is_probed_by_most && 2 * tally.down > probed ? State::down : State::up;
  net::Duration wait = fit == registrations ? net::Duration() : patience_;
  // A member that is gone may have had writes in doubt there, which would land above the server's new floor.
  if (each.is_suspect) wait = std::max<net::Duration>(wait, control::kInheritedDoubt);
  if (each.fit_for_most_since && now - *each.fit_for_most_since >= wait) return State::up;
  return is_probed_by_most && 2 * tally.down < probed ? State::recovering : State::down;
}

std::string Votes::new_endpoint(const Tally& tally, size_t registrations) {
  size_t votes = 0;
  for (const auto& entry : tally.moved_to) votes += entry.second;
  if (2 * votes <= registrations) return "";
  return std::ranges::max_element(tally.moved_to, {}, [](const auto& entry) { return entry.second; })->first;
}

const Verdict* Votes::verdict_on(ServerId server) const {
  const auto found = cases_.find(server);
  return found == cases_.end() ? nullptr : &found->second.verdict;
}

// A rolling deploy hovers around half for a while, so a bare majority has to last.
std::optional<uint64_t> Votes::chosen_layout(const Roster& roster, net::Time now) {
  std::map<uint64_t, size_t> asked;
  std::optional<uint64_t> leading;
  for (const auto& [session, member] : roster.members) {
    if (member.is_present() && 2 * ++asked[member.report->layout] > roster.members.size())
      leading = member.report->layout;
  }
  if (std::exchange(leading_layout_, leading) != leading) leading_since_ = now;
  if (!leading || (asked[*leading] < roster.members.size() && now - leading_since_ < patience_)) return std::nullopt;
  return leading;
}

}  // namespace ketamux::fleet
