#include "proxy/control/announcements.h"

#include <fmt/format.h>

#include <algorithm>

#include "conf/changes.h"
#include "ring/movement.h"

namespace ketamux::control {
namespace {

using log::Level;

std::string label_of(const conf::Backend& backend) {
  const std::string address = backend.address.text();
  return backend.name == address ? address : fmt::format("{} ({})", backend.name, address);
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
    events.add(level, fmt::format("backend {} is {}: {}; {} of {} in service", label_of(monitor->backend()),
                                  name_of(state), cause, up, roster.monitors.size()));
  }
}

void announce_changes(const Roster& before, const Roster& after, Events& events) {
  for (const auto& old : before.monitors) {
    if (old->locator().moved_to().empty()) continue;
    events.add(Level::info, fmt::format("backend {} has moved to {}", label_of(old->backend()),
                                        old->locator().moved_to().front().text()));
  }
  if (before.config == after.config) return;

  constexpr size_t kMostListed = 20;
  std::vector<std::string> changes = conf::describe_changes(*before.config, *after.config);
  if (changes.empty()) changes = {"nothing changed"};
  if (const size_t count = changes.size(); count > kMostListed) {
    changes.resize(kMostListed);
    changes.push_back(fmt::format("and {} more", count - kMostListed));
  }
  const ring::Movement moved = ring::quick_movement(*before.layout, *after.layout);
  events.add(Level::info, fmt::format("reloaded: {}; {}{:.1f}% of the keys moved", fmt::join(changes, ", "),
                                      moved.samples == 0 ? "" : "about ", 100 * moved.share));
}

}  // namespace ketamux::control
