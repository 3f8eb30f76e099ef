#include "proxy/control/proposer.h"

#include <algorithm>

#include "proxy/control/announcements.h"
#include "proxy/control/offload.h"
#include "proxy/control/source_search.h"

namespace ketamux::control {

Proposer::Proposer(Pools& pools, Planner& planner, base::Offloader& ring_builder, const ConfigHistory& history,
                   PoolServers::WhereMoved where_moved)
    : pools_(pools),
      planner_(planner),
      ring_builder_(ring_builder),
      history_(history),
      where_moved_(std::move(where_moved)),
      has_news_(pools.loop(), pools.context().news) {}

void Proposer::reconfigure(ConfigPtr config, Done done) {
  if (config) wanted_ = std::move(config);
  waiting_.push_back(std::move(done));
  has_news_.raise();
}

base::Task<> Proposer::run() {
  const net::Time started = pools_.loop().now();
  // The list shrinks, or this frame would keep a pool that is removed later, and its probes, for ever.
  for (Pools::List left = pools_.all(); !left.empty(); left.pop_back()) {
    if (left.back()->servers().settings().is_remote) continue;
    const Monitors members = left.back()->servers().members;
    co_await wait_until_decided(members, started + left.back()->servers().settings().timeout);
  }
  if (!wanted_) co_await offer_sources(pools_.view().config);
  // A ring that is about to be replaced is not to be posted, since it would cost the keys that it bypasses.
  if (!wanted_) co_await take_effect();
  for (;;) {
    if (!wanted_) planner_.begin_serving();
    const std::vector<Done> waiting = std::exchange(waiting_, {});
    std::string summary;
    if (wanted_ || has_a_name_moved()) {
      const ConfigPtr next = wanted_ ? std::exchange(wanted_, nullptr) : pools_.view().config;
      summary = co_await change_to(next);
      planner_.begin_serving();
    }
    for (const Done& done : waiting) done(summary);
    while (waiting_.empty() && !has_a_name_moved()) {
      has_news_.lower();
      co_await has_news_.wait();
    }
  }
}

// Once, for the first view.
base::Task<> Proposer::offer_sources(ConfigPtr config) {
  if (std::exchange(has_offered_sources_, true)) co_return;
  const net::Time started = pools_.loop().now();
  std::vector<Monitors> sources;
  for (const conf::Pool& pool : config->pools) sources.push_back(seek_sources(pools_, *config, pool));
  for (size_t i = 0; i < sources.size(); ++i) {
    co_await wait_until_decided(sources[i], started + config->pools[i].timeout);
    for (const auto& monitor : sources[i]) {
      if (monitor->board().recognition() == Recognition::pending) monitor->begin_down();
      if (monitor->board().recognition() == Recognition::other_server)
        announce_items_left(monitor->backend().name, config->pools[i],
                            "it has restarted, or another server has its address", pools_.events());
    }
    std::erase_if(sources[i], [](const auto& each) { return each->board().is_ruled_out(); });
    planner_.offer_sources(config->pools[i].name, std::move(sources[i]));
  }
}

base::Task<std::string> Proposer::change_to(ConfigPtr next) {
  const bool is_reload = next != pools_.view().config;
  const net::Time started = pools_.loop().now();
  Planner::Proposal proposal{next};
  std::vector<Monitors> newcomers;
  for (size_t i = 0; i < next->pools.size(); ++i) {
    const PoolControl* const known = pools_.find(next->pools[i].name);
    PoolServers& pool = proposal.pools.emplace_back(PoolServers{next, i});
    pool.distrusts_all = planner_.is_serving() && (known != nullptr ? history_.gains_a_listener(*next, i)
                                                                    : !history_.has_missed_nothing(*next, i));
    newcomers.push_back(
        pool.find_members(pools_.context(), known != nullptr ? known->monitors() : Monitors(), where_moved_));
    for (const auto& monitor : newcomers.back()) monitor->start();
  }
  const std::string summary = co_await build_layouts(proposal);
  for (size_t i = 0; i < newcomers.size(); ++i) {
    // A new server that does not answer is not waited for long.
    const net::Duration patience = std::min<net::Duration>(next->pools[i].timeout, std::chrono::seconds(1));
    co_await wait_until_decided(newcomers[i], started + patience);
  }
  co_await offer_sources(next);
  planner_.propose(std::move(proposal));
  co_await take_effect();
  co_return is_reload ? summary : "";
}

// Gives the line for the log.
base::Task<std::string> Proposer::build_layouts(Planner::Proposal& proposal) {
  struct Built {
    Layouts layouts;
    std::string summary;
  };
  Layouts old_layouts;
  for (const auto& pool : pools_.all()) old_layouts[pool->name()] = pool->servers().layout;
  const auto build = [before = pools_.view().config, after = proposal.config, old_layouts] {
    Layouts layouts;
    for (const conf::Pool& pool : after->pools) {
      const auto old = old_layouts.find(pool.name);
      const bool is_same =
          old != old_layouts.end() && old->second->settings == pool.ring && old->second->members == pool.members();
      layouts[pool.name] = is_same ? old->second : std::make_shared<ring::Layout>(pool.layout());
    }
    return Built{layouts, describe_reload(*before, *after, old_layouts, layouts)};
  };
  const Built built = co_await offload(pools_, ring_builder_, build);
  for (PoolServers& pool : proposal.pools) pool.layout = built.layouts.at(pool.settings().name);
  co_return built.summary;
}

base::Task<> Proposer::wait_until_decided(const Monitors& monitors, net::Time deadline) {
  net::Alarm alarm(pools_.loop(), deadline - pools_.loop().now());
  while (!alarm.is_raised() && !std::ranges::all_of(monitors, &Monitor::is_decided)) {
    has_news_.lower();
    co_await first_of(has_news_, alarm);
  }
}

base::Task<> Proposer::take_effect() {
  base::Signal is_in_effect(pools_.loop());
  planner_.start();
  planner_.when_in_effect([&is_in_effect] { is_in_effect.raise(); });
  co_await is_in_effect.wait();
}

bool Proposer::has_a_name_moved() const {
  const auto has_moved = [this](const auto& monitor) { return !where_moved_(*monitor).empty(); };
  return std::ranges::any_of(pools_.all(),
                             [&](const auto& pool) { return std::ranges::any_of(pool->servers().members, has_moved); });
}

}  // namespace ketamux::control
