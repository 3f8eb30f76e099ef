#include "proxy/control/saved_state.h"

#include "proxy/control/planner.h"

namespace ketamux::control {

SavedState state_of(Pools& pools) {
  SavedState state{
      .view = pools.view(), .admin = pools.config().admin.text(), .used_notes = pools.context().used_notes};
  for (const auto& pool : pools.all()) {
    if (const net::Time due = pool->state().flush_due; due != net::Time::min()) state.flushes_due[pool->name()] = due;
  }
  return state;
}

void publish_inheritance(Pools& pools, const ConfigPtr& config, const Inheritance& inheritance) {
  pools.context().has_predecessor = inheritance.has_predecessor;
  if (!inheritance.state) {
    ConfigHistory all;
    if (inheritance.distrusts_all) all.add(*config);
    std::vector<std::string> suspect = inheritance.suspect;
    suspect.insert(suspect.end(), all.backends.begin(), all.backends.end());
    return publish_first_view(pools, config, suspect);
  }
  const SavedState& state = *inheritance.state;
  pool::View view = state.view;
  view.config = std::make_shared<conf::Config>(config->with_layout_of(*view.config));
  if (view.bridge_to) {
    view.bridge_to = std::make_shared<pool::View>(pool::View{
        std::make_shared<conf::Config>(config->with_layout_of(*view.bridge_to->config)), view.bridge_to->pools});
  }
  pools.publish(std::move(view));
  if (!inheritance.distrusts_all) pools.context().used_notes = state.used_notes;
  for (const auto& pool : pools.all()) {
    if (state.flushes_due.contains(pool->name())) pool->state().flush_due = state.flushes_due.at(pool->name());
    for (const auto& monitor : pool->monitors()) {
      monitor->resume(pool->view()->servers.at(monitor->id()));
      if (inheritance.distrusts_all) monitor->inherit({.needs_floor = true});
    }
  }
  inherit_journals(pools, state.journals);
}

Journals copy_journals(Pools& pools,
                       const std::function<void(pool::ServerId, freshness::Journal::Contents)>& follower) {
  Journals journals;
  for (const auto& monitor : pools.monitors()) {
    std::function<void(freshness::Journal::Contents)> own;
    if (follower) own = std::bind_front(follower, monitor->id());
    freshness::Journal::Contents& journal = journals[monitor->id()];
    journal = monitor->server()->journal.copy_and_follow(std::move(own));
    // The journals of removed servers are not passed on, so their doubts go to their successors.
    if (monitor->endpoint() && pools.context().removed_servers.may_still_write_to(*monitor->endpoint()))
      journal.doubts_all = true;
  }
  return journals;
}

void inherit_journals(Pools& pools, const Journals& journals) {
  for (const auto& [id, journal] : journals) {
    if (Monitor* const monitor = pools.monitor(id)) monitor->inherit(journal);
  }
}

}  // namespace ketamux::control
