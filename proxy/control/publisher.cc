#include "proxy/control/publisher.h"

#include "proxy/control/notices/routes.h"
#include "proxy/control/offload.h"

namespace ketamux::control {
namespace {

constexpr std::chrono::milliseconds kLongestWaitForFloors(250);
constexpr std::chrono::milliseconds kLongestReplay(500);
constexpr std::chrono::seconds kLongestStart(10);
constexpr std::chrono::seconds kLongestWithdrawal(1);

// A proxy that is alone forgets the drain of a backend that it removes.
void lift_drains_of_removed(NoticeKeeper& keeper, const pool::PoolView& before, const pool::PoolView& after) {
  for (const pool::ServerId id : before.placement.servers) {
    const notices::Identity server = before.servers.at(id).identity;
    if (keeper.news().drains().contains(server) && std::ranges::count(after.placement.servers, id) == 0)
      keeper.lift_drain(server);
  }
}

// And the drains of a pool that it removes, unless another pool goes on with that cache.
void lift_drains_of_removed_pools(const Pools& pools, const conf::Config& next) {
  for (const auto& pool : pools.all()) {
    const conf::Pool& settings = pool->servers().settings();
    const auto goes_on = [&](const conf::Pool& each) { return each.is_same_cache_as(settings); };
    NoticeKeeper& keeper = pool->notices()->keeper;
    if (keeper.has_peers() || std::ranges::any_of(next.pools, goes_on)) continue;
    for (const notices::Identity server : notices::Identities(keeper.news().drains())) keeper.lift_drain(server);
  }
}

// Until the next ring, such a server comes before followers that have the items which it has lost.
bool has_unranked_restart(const pool::View& view, const Pools& pools) {
  return std::ranges::any_of(view.pools, [&](const auto& pool) {
    return pool->spreads_keys() && std::ranges::any_of(pool->servers, [&](const auto& each) {
             const Monitor* const monitor = pools.monitor(each.first);
             return monitor != nullptr && monitor->process().is_other_than(each.second.process);
           });
  });
}

}  // namespace

void Publisher::start(std::function<void(const conf::Config&)> on_config) {
  on_config_ = std::move(on_config);
  planned_ = pools_.view();
  tasks_.start(run());
}

Publisher::Keepers Publisher::keepers_of(const pool::View& view) const {
  Keepers keepers;
  for (const conf::Pool& pool : view.config->pools) {
    const bool is_in_effect = view.config == pools_.view().config;
    keepers.push_back(is_in_effect ? pools_.all()[keepers.size()]->notices() : pools_.notices_for(pool));
  }
  return keepers;
}

base::Task<bool> Publisher::enact(pool::View view, Descriptions descriptions, bool is_dispensable) {
  const Keepers keepers = keepers_of(view);
  for (size_t i = 0; i < keepers.size(); ++i) {
    if (descriptions[i]) keepers[i]->keeper.claim(std::move(*descriptions[i]));
  }
  next_ = std::move(view);
  is_next_dispensable_ = is_dispensable;
  has_switched_.lower();
  has_news_.raise();
  co_await has_switched_.wait();
  if (std::exchange(was_next_dropped_, false)) co_return false;
  const std::function<bool()> may_go_on = [&] {
    const auto is_at_rest = [](const auto& each) { return each->keeper.is_remote() || each->keeper.is_at_rest(); };
    return std::ranges::all_of(keepers, is_at_rest) || has_unranked_restart(planned_, pools_);
  };
  co_await wait_until(may_go_on, kLongestWaitForFloors);
  co_return true;
}

base::Task<> Publisher::wait_until_serving() {
  const std::function<bool()> is_decided = [&] {
    const auto is_waiting = [this](const auto& pool) {
      const pool::Standing& standing = *pool->view()->standing;
      return !pool->servers().settings().is_remote && !standing.is_cut_off && !standing.permit->holds(pools_.loop());
    };
    return std::ranges::none_of(pools_.all(), is_waiting) && pools_.context().view_is_adopted.is_raised();
  };
  co_await wait_until(is_decided, kLongestStart);
}

bool Publisher::may_switch() const {
  return next_ && std::ranges::all_of(keepers_of(*next_), [](const auto& each) { return each->keeper.may_switch(); });
}

bool Publisher::drop_if_overtaken() {
  if (!next_ || !is_next_dispensable_) return false;
  const Keepers keepers = keepers_of(*next_);
  const bool is_overtaken = std::ranges::any_of(keepers, [](const auto& each) { return each->keeper.is_overtaken(); });
  // A proxy that is alone would prefer any follower to the restarted server, even one that this ring only adds.
  const bool is_alone = std::ranges::none_of(keepers, [](const auto& each) { return each->keeper.has_peers(); });
  if (!is_overtaken && !(is_alone && has_unranked_restart(*next_, pools_))) return false;
  for (const auto& each : keepers) each->keeper.drop_claim();
  next_.reset();
  was_next_dropped_ = true;
  has_switched_.raise();
  return true;
}

base::Task<> Publisher::run() {
  co_await pools_.wait_until_adopted();
  for (;;) {
    co_await has_news_.wait();
    has_news_.lower();
    if (pools_.context().is_leaving) co_return;
    drop_if_overtaken();
    const bool switches = may_switch();
    const pool::View view = switches ? *next_ : planned_;
    const Keepers keepers = keepers_of(view);
    // Nothing may come between a look at the notices and the view that goes by it.
    const bool has_waited = co_await translate(view, keepers);
    if (has_waited || (switches && (!may_switch() || drop_if_overtaken()))) {
      has_news_.raise();
      continue;
    }
    Ended ended = view.config == pools_.view().config ? Ended() : pools_not_among(keepers);
    if (switches) switch_view(keepers);
    publish(keepers, switches);
    co_await pools_.wait_until_adopted();
    for (const auto& each : keepers) {
      if (std::exchange(each->is_published, false)) each->keeper.on_adopted();
    }
    for (auto& [notices, monitors] : ended) tasks_.start(retire(notices, std::move(monitors)));
    if (switches) has_switched_.raise();
  }
}

Publisher::Ended Publisher::pools_not_among(const Keepers& keepers) const {
  Ended ended;
  for (const auto& pool : pools_.all()) {
    if (std::ranges::count(keepers, pool->notices()) == 0) ended.emplace_back(pool->notices(), pool->monitors());
  }
  return ended;
}

// True if that took a while, so that there may be news.
base::Task<bool> Publisher::translate(const pool::View& view, const Keepers& keepers) {
  for (const auto& each : keepers) {
    if (each->keeper.is_poked()) each->keeper.step();
  }
  pass_on_routes(view, keepers);
  Keepers asking;
  const auto orders = std::make_shared<std::vector<std::pair<std::shared_ptr<Translator>, Translation::Order>>>();
  for (size_t i = 0; i < keepers.size(); ++i) {
    PoolNotices& each = *keepers[i];
    auto order = each.maker.order_for(view.pools[i], view.config->pools[i].name, each.keeper, each.routes);
    if (!order) continue;
    asking.push_back(keepers[i]);
    orders->emplace_back(each.keeper.translator(), std::move(*order));
  }
  if (asking.empty()) co_return false;
  const auto work = [orders] {
    std::vector<Translation> all;
    for (const auto& [translator, order] : *orders) all.push_back(translator->translate(order));
    return all;
  };
  std::vector<Translation> made = co_await offload(pools_, offloader_, work);
  for (size_t i = 0; i < asking.size(); ++i) {
    asking[i]->maker.take((*orders)[i].second, std::move(made[i]));
    asking[i]->keeper.on_new_floors();
  }
  co_return true;
}

// A server that comes back under another spelling has missed what the journal of its last one says.
void Publisher::switch_view(const Keepers& keepers) {
  const pool::View last = std::exchange(planned_, *std::exchange(next_, std::nullopt));
  if (planned_.config != last.config) {
    on_config_(*planned_.config);
    lift_drains_of_removed_pools(pools_, *planned_.config);
  }
  for (size_t i = 0; i < keepers.size(); ++i) {
    NoticeKeeper& keeper = keepers[i]->keeper;
    const pool::PoolView& pool = *planned_.pools[i];
    const auto before =
        last.config == planned_.config ? last.pools[i] : last.pool_named(planned_.config->pools[i].name);
    if (before == planned_.pools[i] && last.config == planned_.config) continue;
    keeper.configure(planned_.config->pools[i]);
    keeper.switch_ring();
    keeper.on_new_floors();
    notices::Identities removed;
    for (const auto& [id, server] : before ? before->servers : decltype(pool.servers)()) {
      if (!pool.servers.contains(id)) removed.insert(server.identity);
    }
    if (before && !keeper.has_peers()) lift_drains_of_removed(keeper, *before, pool);
    for (const auto& [id, server] : pool.servers) {
      const bool is_respelt = removed.contains(server.identity) && !before->servers.contains(id);
      if (pools_.monitor(id)->take_distrust() || is_respelt) keeper.declare_loss(server.identity);
    }
  }
}

void Publisher::publish(const Keepers& keepers, bool is_new) {
  pool::View view = planned_;
  bool has_changed = is_new;
  for (size_t i = 0; i < keepers.size(); ++i) {
    PoolNotices& each = *keepers[i];
    notices::Ids routes;
    for (const auto& entry : each.routes) routes.insert(entry.first);
    each.keeper.honour_also(routes);
    if (each.keeper.has_changed() || each.view_of != planned_.pools[i]) {
      each.keeper.look_ahead();
      pool::Standing standing = each.maker.make(*planned_.pools[i], each.keeper, pools_.context());
      each.keeper.set_digestible(standing.has_disputes ? std::vector<notices::Past::Part>()
                                                       : each.maker.digestible(each.keeper));
      const bool is_same = each.view && standing == *each.view->standing;
      if (each.keeper.take_loss() || !is_same || std::exchange(each.view_of, planned_.pools[i]) != planned_.pools[i]) {
        const auto made = std::make_shared<pool::PoolView>(*planned_.pools[i]);
        made->standing = is_same ? each.view->standing : std::make_shared<pool::Standing>(std::move(standing));
        each.view = made;
        each.view_of = planned_.pools[i];
        has_changed = true;
      }
      each.keeper.on_publishing();
      each.is_published = true;
    }
    view.pools[i] = each.view;
  }
  if (has_changed) pools_.publish(std::move(view));
}

base::Task<> Publisher::retire(std::shared_ptr<PoolNotices> notices, Monitors /*that post it*/) {
  pools_.forget(*notices);
  notices->keeper.stop();
  const std::function<bool()> is_posted = [&] { return notices->keeper.is_posted(); };
  co_await wait_until(is_posted, kLongestWithdrawal);
}

base::Task<> Publisher::withdraw() {
  if (std::exchange(pools_.context().is_leaving, true)) co_return;  // a successor has the notices
  const Keepers keepers = keepers_of(planned_);
  const std::function<bool()> is_caught_up = [this] {
    bool is_done = true;
    for (const auto& monitor : pools_.monitors()) {
      const freshness::Journal::Summary journal = monitor->server()->journal.summary();
      const bool replays = monitor->catch_up().replays_at_stop();
      monitor->catch_up().hurry();
      is_done = is_done && !(journal.has_work && !journal.needs_floor && replays && monitor->prober().may_call());
    }
    return is_done;
  };
  co_await wait_until(is_caught_up, kLongestReplay);
  for (const auto& each : keepers) co_await each->keeper.leave_journals();
  pools_.backlog_watch().look(true);
  for (const auto& each : next_ ? keepers_of(*next_) : Keepers()) each->keeper.stop();
  for (const auto& each : keepers) each->keeper.stop();
  const std::function<bool()> is_posted = [&] {
    return std::ranges::all_of(keepers, [](const auto& each) { return each->keeper.is_posted(); });
  };
  co_await wait_until(is_posted, kLongestWithdrawal);
}

base::Task<> Publisher::wait_until(const std::function<bool()>& holds, net::Duration longest) {
  const net::Time started = pools_.loop().now();
  while (!holds() && pools_.loop().now() < started + longest) {
    net::Alarm next(pools_.loop(), std::max<net::Duration>(std::chrono::microseconds(500),
                                                           std::min<net::Duration>((pools_.loop().now() - started) / 8,
                                                                                   std::chrono::milliseconds(20))));
    co_await next.wait();
  }
}

}  // namespace ketamux::control
