#include "proxy/control/announcements.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>

#include "conf/changes.h"
#include "conf/plural.h"
#include "conf/values.h"
#include "proxy/notices/folding.h"
#include "ring/movement.h"

namespace ketamux::control {
namespace {

using log::Level;

std::string of_pool(const std::string& name) { return name == conf::kDefaultPool ? "" : " of pool " + name; }

std::string label_of(const conf::Backend& backend, const conf::Pool& pool) {
  const std::string address = backend.address.text();
  return (backend.name == address ? address : fmt::format("{} ({})", backend.name, address)) + of_pool(pool.name);
}

std::string list_of(std::vector<std::string> items, const char* if_empty) {
  constexpr size_t kMostListed = 20;
  if (const size_t count = items.size(); count > kMostListed) {
    items.resize(kMostListed);
    items.push_back(fmt::format("and {} more", count - kMostListed));
  }
  return items.empty() ? if_empty : fmt::format("{}", fmt::join(items, ", "));
}

std::pair<Level, std::string> cause_of_state(const Monitor& monitor, Announced& announced) {
  const auto journal = monitor.server()->journal.summary();
  switch (announced.state) {
    case State::down:
      if (!monitor.health().is_up() && !monitor.last_error().empty()) return {Level::warning, monitor.last_error()};
      return {Level::warning, "another proxy or an earlier process has found it so"};
    case State::drained:
      return {Level::info, monitor.backend().is_drained ? "the file says so" : "an operator asked for it"};
    case State::up: return {Level::info, "it answers probes and is caught up"};
    case State::recovering: break;
  }
  if (std::exchange(announced.overflows, journal.overflows) != journal.overflows) {
    return {Level::warning, "its journal overflowed, so all that it holds counts as absent"};
  }
  return {Level::info, "it answers probes, and missed writes to " + conf::plural(journal.keys, "key")};
}

}  // namespace

std::string_view name_of(State state) {
  constexpr std::array<std::string_view, 4> kNames{"up", "down", "recovering", "drained"};
  return kNames[static_cast<size_t>(state)];
}

// It is no fault of a far pool that its backends are proxies.
std::vector<Fallback> fallbacks_of(const std::optional<Abilities>& abilities, const conf::Pool& pool) {
  return abilities && !(pool.is_remote && abilities->is_proxy) ? abilities->fallbacks() : std::vector<Fallback>();
}

void announce_member(const Monitor& monitor, State state, const conf::Pool& pool, size_t members_up,
                     Announced& announced, Events& events) {
  const auto tell = [&](Level level, const std::string& news, std::string_view cause = {}) {
    events.add(level, fmt::format("backend {} {}", label_of(monitor.backend(), pool), news),
               {pool.name, monitor.backend().name, cause});
  };
  if (announced.restarts != monitor.restarts() && announced.state != State::drained)
    announced.last_restart_time = std::time(nullptr);
  if (std::exchange(announced.restarts, monitor.restarts()) != monitor.restarts())
    tell(Level::warning,
         pool.ring.replicas > 1 ? "has restarted; it will be refilled from the other copies" : "has restarted");

  const std::vector<Fallback> fallbacks = fallbacks_of(monitor.abilities(), pool);
  for (const Fallback& fallback : fallbacks) {
    if (std::ranges::count(announced.fallbacks, fallback) != 0) continue;
    announced.fallbacks.push_back(fallback);
    tell(Level::warning, fmt::format("needs a fallback: {}. Remedy: {}", fallback.cause, fallback.remedy),
         fallback.cause);
  }

  const State before = std::exchange(announced.state, state);
  if (before == state) return;
  if (before == State::up && state != State::drained) ++announced.ejections;
  const auto [level, cause] = cause_of_state(monitor, announced);
  const bool is_replaced = state == State::down && pool.on_failure == conf::OnFailure::rehash && members_up != 0;
  tell(level,
       fmt::format("is {}: {}; {} of {} in service{}", name_of(state), cause, members_up, pool.backends.size(),
                   is_replaced ? ", and its keys go there until it is back" : ""),
       cause);
}

void announce_reach(const Monitor& monitor, const conf::Pool& pool, Events& events) {
  const std::string label = label_of(monitor.backend(), pool);
  if (monitor.health().is_up())
    return events.add(Level::info, "this proxy reaches backend " + label + " again",
                      {pool.name, monitor.backend().name});
  events.add(Level::warning, fmt::format("this proxy cannot reach backend {}: {}", label, monitor.last_error()),
             {pool.name, monitor.backend().name, monitor.last_error()});
}

void announce_move(const Monitor& monitor, const conf::Pool& pool, Events& events) {
  events.add(Level::info,
             fmt::format("backend {} has moved to {}", label_of(monitor.backend(), pool),
                         monitor.name_leads_to().front().text()),
             {pool.name, monitor.backend().name});
}

void announce_other_proxies(const conf::Pool& pool, bool have_come, Events& events) {
  events.add(
      Level::info,
      fmt::format("{} the backends{}", have_come ? "other proxies use" : "no other proxy uses", of_pool(pool.name)),
      {pool.name});
}

void announce_cut(const conf::Pool& pool, bool has_begun, Events& events) {
  if (!has_begun)
    return events.add(Level::info, fmt::format("a backend{} answers again", of_pool(pool.name)), {pool.name});
  events.add(Level::warning,
             fmt::format("no backend{} answers, so this proxy cannot know what the others do", of_pool(pool.name)),
             {pool.name});
}

void announce_disagreement(const conf::Pool& pool, double share, const std::vector<PeerStatus>& peers, Events& events) {
  if (share == 0)
    return events.add(Level::info, fmt::format("no key{} is contested any more", of_pool(pool.name)), {pool.name});
  std::vector<std::string> causes;
  for (const PeerStatus& peer : peers) {
    if (peer.contested_share > 0) causes.push_back(fmt::format("{} ({})", peer.name, peer.difference));
  }
  const std::string cause = list_of(causes, "one that has a write in doubt");
  events.add(
      Level::warning,
      fmt::format(
          "about {:.0f}% of the keys{} cannot be cached, since this proxy disagrees with {}. Remedy: give them the "
          "same file, or if they are of another cache, another cache_name",
          100 * share, of_pool(pool.name), cause),
      {.pool = pool.name, .cause = cause});
}

void announce_items_left(const std::string& backend, const conf::Pool& pool, const std::string& cause, Events& events) {
  events.add(Level::warning,
             fmt::format("backend {}{} keeps idle items, which miss once the warm-up is over: {}", backend,
                         of_pool(pool.name), cause),
             {pool.name, backend, cause});
}

void announce_items_lost(const std::string& backend, const conf::Pool& pool, Events& events) {
  events.add(Level::warning,
             fmt::format("backend {}{} has restarted before it had given all its items, so the rest are lost", backend,
                         of_pool(pool.name)));
}

void announce_renewal(const conf::Pool& pool, bool has_begun, Events& events) {
  events.add(Level::info, has_begun
                              ? fmt::format("the old items{} are being renewed, so that they outlast more changes "
                                            "of the ring",
                                            of_pool(pool.name))
                              : fmt::format("the renewal{} is over", of_pool(pool.name)));
}

void announce_old_items(const std::string& backend, const conf::Pool& pool, const std::string& cause, Events& events) {
  events.add(Level::warning,
             fmt::format("the oldest items of backend {}{} may miss after a few more changes of the ring, since they "
                         "could not be renewed: {}",
                         backend, of_pool(pool.name), cause));
}

void announce_fold(const conf::Pool& pool, notices::Tick ring_ended, Events& events) {
  const auto date = static_cast<std::time_t>(std::min<notices::Tick>(ring_ended / 1000, UINT32_MAX));
  events.add(
      Level::warning,
      fmt::format("items{} that were last stored or copied before {:%F %T} UTC may miss: more than {} changes of "
                  "the ring since then have given keys to backends that may hold old values of them",
                  of_pool(pool.name), fmt::gmtime(date), notices::kMostPastRings));
}

void announce_copies(const conf::Pool& pool, const MoveStatus& move, net::Duration spent, Events& events) {
  events.add(
      move.left_behind.empty() ? Level::info : Level::warning,
      fmt::format("the copier{} {}: it has copied {} of {} in {:.1f} s", of_pool(pool.name),
                  move.left_behind.empty() ? "is done" : "has left items behind", conf::plural(move.items, "item"),
                  conf::plural(move.bytes, "byte"), std::chrono::duration<double>(spent).count()),
      {pool.name});
}

void announce_warm_up(const conf::Pool& pool, bool has_begun, Events& events) {
  events.add(Level::info,
             has_begun
                 ? fmt::format("warm-up{} has begun: for at least {}, keys that moved are copied from where they were",
                               of_pool(pool.name), conf::format_duration(pool.warm_up))
                 : fmt::format("warm-up{} is over: no key is read where it was any more", of_pool(pool.name)),
             {pool.name});
}

std::string list_changes(const conf::Config& before, const conf::Config& after) {
  return list_of(conf::describe_changes(before, after), "nothing changed");
}

std::string describe_reload(const conf::Config& before, const conf::Config& after, const Layouts& old_layouts,
                            const Layouts& new_layouts) {
  std::vector<std::string> moves = conf::describe_moves_beside_rings(before, after);
  for (const auto& [name, layout] : new_layouts) {
    const auto old = old_layouts.find(name);
    const ring::Movement moved =
        old == old_layouts.end() ? ring::Movement() : ring::quick_movement(*old->second, *layout);
    if (moved.share > 0)
      moves.push_back(fmt::format("about {:.1f}% of the keys{} moved", 100 * moved.share, of_pool(name)));
  }
  return fmt::format("{}; {}", list_changes(before, after), list_of(moves, "no ring moved a key"));
}

}  // namespace ketamux::control
