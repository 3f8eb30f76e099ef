#include "proxy/control/saved_state.h"

#include "proxy/control/planner.h"
#include "proxy/control/view_source.h"

namespace ketamux::control {

SavedState state_of(Pools& pools, const ConfigHistory& history) {
  SavedState state{.view = pools.view(),
                   .history = history,
                   .admin = pools.config().admin.text(),
                   .used_notes = pools.context().used_notes};
  for (const auto& pool : pools.all()) {
    if (const net::Time due = pool->state().flush_due; due != net::Time::min()) state.flushes_due[pool->name()] = due;
  }
  return state;
}

void publish_inheritance(Pools& pools, const ConfigPtr& config, const Inheritance& inheritance) {
  if (!inheritance.state) return publish_first_view(pools, config, inheritance.distrusts_all);
  const SavedState& state = *inheritance.state;
  pool::View view = state.view;
  view.config = std::make_shared<conf::Config>(config->with_layout_of(*view.config));
  if (view.bridge_to) {
    view.bridge_to = std::make_shared<pool::View>(pool::View{
        std::make_shared<conf::Config>(config->with_layout_of(*view.bridge_to->config)), view.bridge_to->pools});
  }
  for (const net::Endpoint& endpoint : state.removed_in_doubt) pools.context().removed_servers.inherit_doubt(endpoint);
  pools.publish(std::move(view));
  if (pools.cleared_keys() != nullptr) pools.cleared_keys()->restore(inheritance.cleared_keys);
  if (!inheritance.distrusts_all) pools.context().used_notes = state.used_notes;
  for (const auto& pool : pools.all()) {
    pool->state().is_inherited = true;
    if (state.flushes_due.contains(pool->name())) pool->state().flush_due = state.flushes_due.at(pool->name());
    for (const auto& monitor : pool->monitors()) {
      monitor->resume(pool->view()->servers.at(monitor->id()));
      if (state.renumberings.contains(monitor->id()))
        monitor->server()->renumberings.restore(state.renumberings.at(monitor->id()));
      if (inheritance.distrusts_all) monitor->catch_up().inherit({.needs_floor = true});
    }
  }
  for (const auto& [id, journal] : state.journals) {
    if (Monitor* const monitor = pools.monitor(id)) monitor->catch_up().inherit(journal);
  }
}

SavedState whole_state(Pools& pools, ViewSource& view_source) {
  SavedState state = view_source.state();
  state.removed_in_doubt = pools.context().removed_servers.in_doubt();
  for (const auto& monitor : pools.monitors()) {
    if (auto readings = monitor->server()->renumberings.save(); readings.counter != 0)
      state.renumberings[monitor->id()] = std::move(readings);
    freshness::SavedJournal& journal = state.journals[monitor->id()] = monitor->server()->journal.save();
    monitor->connection().exchange().for_each_write([&](const Request& removal, bool may_run) {
      if (may_run) journal.in_doubt.emplace_back(removal.key());
    });
    // The journals of removed servers are not passed on, so their doubts go to the servers at the same endpoints.
    if (monitor->endpoint() && pools.context().removed_servers.may_still_write_to(*monitor->endpoint()))
      journal.doubts_all = true;
  }
  return state;
}

std::string_view cleared_keys_of(const Pools& pools) {
  return pools.cleared_keys() != nullptr ? pools.cleared_keys()->table() : "";
}

// A member that is taken over leaves its fleet, so the successor does not get its registration.
Inheritance taken_over(SavedState state, std::string cleared_keys, const conf::Config& config) {
  const std::optional<FleetIdentity> member = std::exchange(state.registration, std::nullopt);
  state.view.bridge_to = nullptr;
  if (member && (!config.fleet || config.fleet->name != member->fleet)) {
    // The other members have journals too, for the servers that are out.
    for (const auto& pool : state.view.pools) {
      for (const auto& [id, server] : pool->servers) state.journals[id].needs_floor |= server.state != State::up;
    }
  }
  // They name floors by their serials, which may mean other floors in the view that a fleet will give.
  if (config.fleet) cleared_keys.clear();
  return {.state = std::move(state), .cleared_keys = std::move(cleared_keys)};
}

}  // namespace ketamux::control
