#include "proxy/control/announcements.h"

#include <fmt/format.h>

#include <algorithm>

#include "conf/changes.h"
#include "conf/values.h"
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

std::pair<Level, std::string> cause_of_state(Monitor& monitor) {
  const auto journal = monitor.shared()->journal.summary();
  switch (monitor.state()) {
    case State::down: return {Level::warning, monitor.last_error()};
    case State::drained: return {Level::info, "an operator asked for it"};
    case State::up: return {Level::info, "it answers probes and is caught up"};
    case State::recovering: break;
  }
  if (std::exchange(monitor.shown.overflows, journal.overflows) != journal.overflows) {
    return {Level::warning, "its journal overflowed, so all that it holds counts as absent"};
  }
  return {Level::info, fmt::format("it answers probes, and missed writes to {} keys", journal.keys)};
}

}  // namespace

std::string_view name_of(State state) {
  constexpr std::array<std::string_view, 4> kNames{"up", "down", "recovering", "drained"};
  return kNames[static_cast<size_t>(state)];
}

void announce_states(const Roster& roster, Events& events) {
  const auto up = std::ranges::count_if(roster.monitors, [](const auto& each) { return each->state() == State::up; });
  for (const auto& monitor : roster.monitors) {
    const State state = monitor->state();
    const State before = std::exchange(monitor->shown.state, state);
    if (before == state) continue;
    if (before == State::up && state != State::drained) ++monitor->shown.ejections;
    const auto [level, cause] = cause_of_state(*monitor);
    events.add(level,
               fmt::format("backend {} is {}: {}; {} of {} in service", label_of(monitor->backend(), *roster.pool),
                           name_of(state), cause, up, roster.monitors.size()));
  }
}

void announce_moves(const Roster& roster, Events& events) {
  for (const auto& old : roster.monitors) {
    if (old->locator().moved_to().empty()) continue;
    events.add(Level::info, fmt::format("backend {} has moved to {}", label_of(old->backend(), *roster.pool),
                                        old->locator().moved_to().front().text()));
  }
}

void announce_warm_up(const conf::Pool& pool, bool has_begun, Events& events) {
  events.add(Level::info,
             has_begun ? fmt::format("warm-up{} has begun: for {}, keys that moved are fetched from where they were",
                                     of_pool(pool.name), conf::format_duration(pool.warm_up))
                       : fmt::format("warm-up{} is over: backends that are removed or drained can be switched off",
                                     of_pool(pool.name)));
}

void announce_reload(const conf::Config& before, const conf::Config& after, const Layouts& old_layouts,
                     const Layouts& new_layouts, Events& events) {
  std::vector<std::string> moves;
  for (const auto& [name, layout] : new_layouts) {
    const auto old = old_layouts.find(name);
    const ring::Movement moved =
        old == old_layouts.end() ? ring::Movement() : ring::quick_movement(*old->second, *layout);
    if (moved.share > 0)
      moves.push_back(fmt::format("about {:.1f}% of the keys{} moved", 100 * moved.share, of_pool(name)));
  }
  events.add(Level::info,
             fmt::format("reloaded: {}; {}", list_of(conf::describe_changes(before, after), "nothing changed"),
                         list_of(moves, "no ring moved a key")));
}

}  // namespace ketamux::control
