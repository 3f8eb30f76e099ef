#include "proxy/filters/router.h"

#include <algorithm>
#include <set>
#include <utility>

namespace ketamux::filters {
namespace {

bool ends_a_mirror(const conf::Config& before, const conf::Config& after) {
  for (size_t i = 0; i < before.pools.size(); ++i) {
    if (!before.is_mirror(i)) continue;
    const size_t same = after.pool_named(before.pools[i].name);
    if (same == conf::Config::kNoPool || !after.is_mirror(same) ||
        !std::ranges::equal(before.pools[i].backends, after.pools[same].backends, {}, &conf::Backend::address,
                            &conf::Backend::address))
      return true;
  }
  return false;
}

}  // namespace

Router::FilteredPool::FilteredPool(Router& router, const std::shared_ptr<pool::PoolState>& state)
    : pool(router.worker_, state),
      mirror(router.shadows_, {state, &state->mirror_counters.of(router.worker())}),
      near_cache(router.worker_.thread, router.worker_.counters, router.write_tally()),
      jobs(pool.keeper(), router.write_tally(), job_requests) {}

Router::Router(net::ThreadContext& thread, pool::SnapshotChannel& channel, stats::ProxyStats& stats)
    : channel_(channel),
      stats_(stats),
      worker_(join(*this, thread, stats)),
      shadows_(thread, stats.threads),
      free_idle_timer_(thread.loop.make_timer([this] { free_idle(); })) {
  take_news();
}

pool::WorkerContext Router::join(Router& router, net::ThreadContext& thread, stats::ProxyStats& stats) {
  const size_t number = router.channel_.join([&] { thread.loop.post([&router] { router.refresh(); }); });
  return {thread, number, stats.counters.of(number)};
}

[[gnu::noinline]] void Router::take_news() {
  news_seen_ = channel_.news();
  const auto snapshot = channel_.newest();
  if (snapshot->number != view_number_) route_by(*snapshot);
  if (channel_.view_adopted_by_all() < view_number_) return;
  for (const auto& pool : pools_) pool->keeper().release_writes();
}

void Router::route_by(const pool::Snapshot& snapshot) {
  view_number_ = snapshot.number;
  const bool is_new_config = snapshot.config_number != routes_.config_number;
  const bool ends_mirror = is_new_config && !pools_.empty() && ends_a_mirror(config(), *snapshot.view.config);
  if (is_new_config) switch_config(snapshot);
  for (size_t i = 0; i < pools_.size(); ++i) pools_[i]->pool.route_by(snapshot, i);
  if (is_new_config && on_new_config_) on_new_config_();
  adoption_.start(adopt(ends_mirror));
}

void Router::switch_config(const pool::Snapshot& snapshot) {
  std::map<const pool::PoolState*, std::unique_ptr<FilteredPool>> known;
  for (auto& pool : std::exchange(pools_, {})) known[&pool->keeper().state()] = std::move(pool);
  routes_ = {snapshot.config_number, snapshot.view.config};
  worker_.thread.loop.set_polling(config().polling);
  if (worker_.number == 0) {
    stats_.taps.set_slow_after(config().slow_request);
    stats_.prefixes.configure(config().prefixes);
  }
  for (const auto& state : snapshot.pools) {
    auto found = known.extract(state.get());
    pools_.push_back(found ? std::move(found.mapped()) : std::make_unique<FilteredPool>(*this, state));
  }
  chain_all();
  for (auto& entry : known) removed_pools_.emplace_back(std::move(entry.second))->keeper().retire();

  const auto set_up_listener = [this](const conf::Address& address, std::optional<std::string> pool) {
    const auto asked = config().admissions.find(address.text());
    Listener& listener = listeners_.try_emplace(address.text(), routes_, address.text()).first->second;
    listener.configure(std::move(pool), asked == config().admissions.end() ? conf::Admission() : asked->second);
  };
  for (const conf::Address& address : config().listen) set_up_listener(address, std::nullopt);
  for (const auto* pools : {&config().pools, &config().absent_pools}) {
    for (const conf::Pool& pool : *pools) {
      for (const conf::Address& address : pool.listen) set_up_listener(address, pool.name);
    }
  }
  for (auto& entry : listeners_) entry.second.update();
  users_ = nullptr;
  for (const auto& entry : config().admissions) {
    if (entry.second.users) users_ = entry.second.users.get();
  }
}

void Router::chain_all() {
  forwarding_filters_.clear();
  std::vector<Handler*> locals;
  for (size_t i = 0; i < pools_.size(); ++i) {
    Handler& local = *locals.emplace_back(&chain_filters(i));
    routes_.pools.push_back({&config().pools[i], &add_forwarding(local, {}, config().pools[i].invalidate)});
    pools_[i]->jobs.set_front(*routes_.pools[i].handler);
  }
  for (const conf::Route& route : config().routes) {
    routes_.by_route.push_back(
        route.also.empty() ? routes_.pools[route.pool].handler
                           : &add_forwarding(*locals[route.pool], route.also, config().pools[route.pool].invalidate));
  }
  pass_on_pause();
}

// A pool that gets the write needs no delete. Here and below, a fleet's layout may lack a pool that the file names.
Handler& Router::add_forwarding(Handler& local, const std::vector<std::string>& also,
                                std::vector<std::string> invalidate) {
  std::erase_if(invalidate, [&](const std::string& name) { return std::ranges::count(also, name) != 0; });
  const auto backlogs_of = [this](const std::vector<std::string>& names) {
    FarPools::Backlogs backlogs;
    for (const std::string& name : names) {
      if (const size_t pool = config().pool_named(name); pool != conf::Config::kNoPool)
        backlogs.emplace_back(pools_[pool]->keeper().shared_state(), &pools_[pool]->keeper().state().backlog);
    }
    return backlogs;
  };
  if (also.empty() && invalidate.empty()) return local;
  return forwarding_filters_.emplace_back(forwarded_writes_, local,
                                          FarPools{backlogs_of(also), backlogs_of(invalidate)});
}

// Returns the handler that takes those of the pool's requests which go to no far pool.
Handler& Router::chain_filters(size_t pool) {
  FilteredPool& filtered = *pools_[pool];
  const conf::Pool& settings = config().pools[pool];
  Handler* first = &filtered.pool;
  if (settings.leases && !filtered.leases) filtered.leases.emplace(filtered.keeper(), filtered.pool, config().threads);
  if (filtered.leases) filtered.leases->configure(settings.leases);
  if (filtered.leases && filtered.leases->is_needed()) first = &*filtered.leases;
  if (const size_t other = settings.mirror ? config().pool_named(settings.mirror->pool) : conf::Config::kNoPool;
      other != conf::Config::kNoPool) {
    filtered.mirror.configure(*first, pools_[other]->pool, settings.mirror->share);
    first = &filtered.mirror;
  }
  filtered.near_cache.configure(settings.near_cache, config().threads, *first);
  if (settings.near_cache) first = &filtered.near_cache;
  if (settings.access.forwards && worker() == 0 && !filtered.sender)
    filtered.sender.emplace(filtered.keeper(), write_tally());
  if (filtered.sender) filtered.sender->set_front(*first);
  return *first;
}

// The next view may give clients the servers of a mirror that was removed, so its shadows must have ended by then.
base::Task<> Router::adopt(bool ends_mirror) {
  if (ends_mirror) co_await shadows_.wait_for_all();
  for (const auto* pools : {&pools_, &removed_pools_}) {
    for (const auto& pool : *pools) co_await pool->keeper().handed_over().wait();
  }
  channel_.adopted(view_number_);
  free_idle_timer_->start({});
}

void Router::free_idle() {
  if (!adoption_.empty()) return;  // which ends with another call
  bool is_done = true;
  for (const auto* pools : {&pools_, &removed_pools_}) {
    for (const auto& pool : *pools) is_done = pool->keeper().free_idle_links() && is_done;
  }
  std::erase_if(removed_pools_,
                [](const auto& pool) { return pool->is_idle() && !pool->keeper().has_abandoned_connections(); });
  if (!is_done || !removed_pools_.empty()) free_idle_timer_->start(std::chrono::milliseconds(50));
}

bool Router::is_idle() const {
  // What another region has not confirmed by then stays in its backlog.
  const bool waits_for_remote = !paused_at_ || worker_.thread.loop.now() - *paused_at_ < std::chrono::milliseconds(250);
  const auto is_idle = [&](const auto& each) {
    return each->is_idle() || (!waits_for_remote && each->keeper().current()->settings.is_remote);
  };
  return std::ranges::all_of(pools_, is_idle) && std::ranges::all_of(removed_pools_, is_idle);
}

bool Router::is_forwarding() const {
  const net::Time lately = worker_.thread.loop.now() - std::chrono::seconds(2);
  return std::ranges::any_of(pools_, [&](const auto& each) {
    return each->keeper().state().backlog.summary().since.value_or(net::Time::min()) > lately;
  });
}

void Router::set_paused(bool is_paused) {
  paused_at_ = is_paused ? std::optional(worker_.thread.loop.now()) : std::nullopt;
  pass_on_pause();
}

void Router::finish_up() {
  is_finishing_ = true;
  pass_on_pause();
}

void Router::pass_on_pause() {
  for (const auto& each : pools_) {
    if (each->leases) each->leases->set_hurried(paused_at_ || is_finishing_);
    if (each->sender) each->sender->set_paused(paused_at_.has_value());
  }
}

void Router::doubt_unfinished_writes() {
  for (const auto* pools : {&pools_, &removed_pools_}) {
    for (const auto& pool : *pools) pool->keeper().give_up();
  }
}

void Router::abandon_all() {
  pools_.clear();
  removed_pools_.clear();
  shadows_.abandon();
  forwarded_writes_.abandon();
}

std::vector<const pool::Server*> Router::servers_behind(const Listener& listener) const {
  std::vector<const pool::Server*> servers;
  std::set<std::string> addresses;
  for (const Destination* const destination : listener.destinations()) {
    const pool::LinkedView& view = *pools_[destination - routes_.pools.data()]->keeper().current();
    for (const pool::ServerId id : view.pool->placement.servers) {
      if (addresses.insert(view.pool->servers.at(id).address.text()).second)
        servers.push_back(&view.links.at(id)->server());
    }
  }
  return servers;
}

std::unique_ptr<walks::Listing> Router::list_keys(const Listener& listener, const UserGate* gate,
                                                  walks::Listing::Filter filter) const {
  std::shared_ptr<const pool::Snapshot> snapshot = channel_.newest();
  std::vector<walks::Listing::Part> parts;
  for (const Destination* const destination : listener.destinations()) {
    const size_t pool = snapshot->view.config->pool_named(destination->settings->name);
    if (pool != conf::Config::kNoPool && (gate == nullptr || gate->has_pool(destination->settings->name)))
      parts.push_back({pool, listener.goes_by_routes()});
  }
  return std::make_unique<walks::Listing>(worker_.thread, std::move(snapshot), std::move(parts), std::move(filter));
}

std::unique_ptr<UserGate> Router::gate_for(const Listener& listener, const security::LoginId& login,
                                           const net::Socket& socket) {
  if (!config().tenants || !listener.admission().knows_users) return nullptr;
  const conf::Tenants& tenants = *config().tenants;
  const bool has_login = !login.empty() && users_ != nullptr;
  const std::vector<std::string> names = has_login                          ? std::vector{users_->name_of(login)}
                                         : listener.admission().needs_login ? std::vector<std::string>()
                                                                            : socket.certified_names();
  const auto listed = std::ranges::find_if(names, [&](const std::string& name) { return tenants.contains(name); });
  const bool is_listed = listed != names.end();
  const std::string user = is_listed ? *listed : names.empty() ? "" : names.front();
  return std::make_unique<UserGate>(is_listed ? &tenants.at(user) : nullptr, stats_.accounts.of(user, is_listed),
                                    listener, worker());
}

Listener* Router::listener(const std::string& address) {
  const auto found = listeners_.find(address);
  return found == listeners_.end() ? nullptr : &found->second;
}

}  // namespace ketamux::filters
