#include "proxy/control/saved_state.h"

#include "proxy/control/planner.h"
#include "proxy/control/view_source.h"

namespace ketamux::control {

SavedState state_of(Pools& pools, const ConfigHistory& history) {
  SavedState state{.view = pools.view(),
                   .history = history,
                   .admin = pools.config().admin.text(),
                   .fleet = pools.config().fleet ? pools.config().fleet->name : ""};
  for (const auto& pool : pools.all()) {
    if (const net::Time due = pool->state().flush_due; due != net::Time::min()) state.flushes_due[pool->name()] = due;
    state.notices[pool->name()] = pool->notices()->keeper.save();
  }
  return state;
}

void publish_inheritance(Pools& pools, const ConfigPtr& config, const Inheritance& inheritance) {
  if (!inheritance.state) {
    publish_first_view(pools, config);
    for (const auto& pool : inheritance.is_damaged ? pools.all() : Pools::List())
      pool->notices()->keeper.distrust_unless_posted();
    return;
  }
  const SavedState& state = *inheritance.state;
  pool::View view{std::make_shared<conf::Config>(config->with_layout_of(*state.view.config))};
  for (const auto& saved : state.view.pools) {
    const auto pool = std::make_shared<pool::PoolView>(*saved);
    pool->standing = std::make_shared<pool::Standing>();
    view.pools.push_back(pool);
  }
  for (const net::Endpoint& endpoint : state.removed_in_doubt) pools.context().removed_servers.inherit_doubt(endpoint);
  pools.publish(std::move(view));
  pools.restore_cleared_keys(inheritance.cleared_keys);
  for (const auto& pool : pools.all()) {
    if (state.flushes_due.contains(pool->name())) pool->state().flush_due = state.flushes_due.at(pool->name());
    if (state.backlogs.contains(pool->name())) pool->state().backlog.restore(state.backlogs.at(pool->name()));
    for (const auto& monitor : pool->monitors()) {
      monitor->resume(pool->view()->servers.at(monitor->id()));
      if (state.renumberings.contains(monitor->id()))
        monitor->server()->renumberings.restore(state.renumberings.at(monitor->id()));
    }
    NoticeKeeper& keeper = pool->notices()->keeper;
    const auto notices = state.notices.find(pool->name());
    notices != state.notices.end()
        ? keeper.inherit(notices->second, !state.journals.empty(), inheritance.is_takeover)
        : keeper.import(*state.view.pool_named(pool->name()), pool->servers().settings(), !state.fleet.empty());
    if (state.journals.empty()) keeper.distrust_unless_posted();
  }
  pools.backlog_watch().look(false);
  for (const auto& [id, journal] : state.journals) {
    if (Monitor* const monitor = pools.monitor(id)) monitor->catch_up().inherit(journal);
  }
}

SavedState whole_state(Pools& pools, ViewSource& view_source) {
  SavedState state = view_source.state();
  state.removed_in_doubt = pools.context().removed_servers.in_doubt();
  for (const auto& pool : pools.all()) {
    if (const auto saved = pool->state().backlog.save()) state.backlogs[pool->name()] = *saved;
  }
  for (const auto& monitor : pools.monitors()) {
    if (auto readings = monitor->server()->renumberings.save(); readings.counter != 0)
      state.renumberings[monitor->id()] = std::move(readings);
    freshness::SavedJournal& journal = state.journals[monitor->id()] = monitor->server()->journal.save();
    monitor->connection().exchange().for_each_write([&](const Request& removal, bool may_run) {
      if (may_run) journal.in_doubt.emplace_back(removal.key());
    });
    // The journals of removed servers are not passed on, so their doubts go to the servers at the same endpoints.
    if (monitor->endpoint() && pools.context().removed_servers.has_journal_in_doubt(*monitor->endpoint()))
      journal.doubts_all = true;
  }
  return state;
}

std::string_view cleared_keys_of(const Pools& pools) {
  return pools.cleared_keys() != nullptr ? pools.cleared_keys()->table() : "";
}

}  // namespace ketamux::control
