#include "proxy/control/pools.h"

#include <algorithm>

#include "proxy/control/offload.h"

namespace ketamux::control {
namespace {

bool is_routed_to(const conf::Config& config, size_t pool) {
  return std::ranges::count(config.routes, pool, &conf::Route::pool) != 0;
}

std::vector<std::string> addresses_of(const conf::Pool& pool) {
  std::vector<std::string> addresses;
  for (const conf::Backend& backend : pool.backends) addresses.push_back(backend.address.text());
  return addresses;
}

}  // namespace

Pools::Pools(net::ThreadContext& thread, net::Resolver& resolver, Offloaders offloaders, Events& events,
             ConfigPtr config, const std::vector<std::string>& suspect)
    : context_{thread, resolver, [this] { on_news(); }, base::Signal(thread.loop)},
      ring_builder_(offloaders.for_reloads),
      events_(events),
      has_news_(thread.loop),
      rollout_(context_, events, offloaders.for_views, config->threads) {
  remember(*config);
  std::vector<Membership> pools;
  for (size_t i = 0; i < config->pools.size(); ++i) {
    pools.push_back({config, i, std::make_shared<ring::Layout>(config->pools[i].layout())});
    for (const auto& monitor : pools.back().find_members(context_, {}))
      monitor->start(std::ranges::count(suspect, monitor->backend().address.text()) == 0);
  }
  rollout_.publish_first({std::move(config), std::move(pools)});
}

void Pools::start(Done started) {
  waiting_.push_back(std::move(started));
  rollout_.start();
  tasks_.start(run());
}

void Pools::reconfigure(ConfigPtr config, Done done) {
  wanted_ = std::move(config);
  waiting_.push_back(std::move(done));
  has_news_.raise();
}

void Pools::set_drained(PoolControl& pool, std::string_view backend, bool drained, Done done) {
  pool.set_drained(backend, drained);
  rollout_.when_in_effect(std::move(done));
}

void Pools::on_news() {
  has_news_.raise();
  rollout_.on_news();
}

base::Task<> Pools::run() {
  std::vector<Done> waiting = std::exchange(waiting_, {});
  const net::Time started = context_.thread.loop.now();
  for (size_t i = 0; i < all().size(); ++i) {
    const Monitors members = all()[i]->membership().members;
    co_await wait_until_decided(members, started + config().pools[i].timeout);
  }
  co_await take_effect();
  for (;;) {
    for (const auto& pool : all()) pool->begin_serving();
    for (const Done& done : waiting) done();
    while (!wanted_ && !has_a_name_moved()) {
      has_news_.lower();
      co_await has_news_.wait();
    }
    waiting = std::exchange(waiting_, {});
    const ConfigPtr next = wanted_ ? std::exchange(wanted_, nullptr) : rollout_.config();
    co_await change_to(next);
  }
}

base::Task<> Pools::change_to(ConfigPtr next) {
  const bool is_reload = next != rollout_.config();
  const net::Time started = context_.thread.loop.now();
  Rollout::Proposal proposal{next};
  std::vector<Monitors> newcomers;
  for (size_t i = 0; i < next->pools.size(); ++i) {
    const PoolControl* const known = find(next->pools[i].name);
    Membership& pool = proposal.pools.emplace_back(Membership{next, i});
    pool.distrusts_all = known != nullptr && gains_a_listener(*next, i);
    // Whatever a new server holds, it did not keep up with the writes of its pool.
    const bool is_trusted = known == nullptr && has_missed_nothing(*next, i);
    newcomers.push_back(pool.find_members(context_, known != nullptr ? known->monitors() : Monitors()));
    for (const auto& monitor : newcomers.back()) monitor->start(is_trusted);
  }
  remember(*next);
  const std::string summary = co_await build_layouts(proposal);
  for (size_t i = 0; i < newcomers.size(); ++i) {
    // A new server that does not answer is not waited for long.
    const net::Duration patience = std::min<net::Duration>(next->pools[i].timeout, std::chrono::seconds(1));
    co_await wait_until_decided(newcomers[i], started + patience);
  }
  rollout_.propose(std::move(proposal));
  co_await take_effect();
  if (is_reload) events_.add(log::Level::info, summary);
}

// Gives the line for the log.
base::Task<std::string> Pools::build_layouts(Rollout::Proposal& proposal) {
  struct Work {
    ConfigPtr before;
    ConfigPtr after;
    Layouts old_layouts;
    Layouts new_layouts;
    std::string summary;
  };
  const auto work = std::make_shared<Work>();
  work->before = rollout_.config();
  work->after = proposal.config;
  for (const auto& pool : all()) work->old_layouts[pool->name()] = pool->membership().layout;
  const std::function<void()> build = [work] {
    for (const conf::Pool& pool : work->after->pools) {
      const auto old = work->old_layouts.find(pool.name);
      const bool is_same = old != work->old_layouts.end() && old->second->settings == pool.ring &&
                           old->second->members == pool.members();
      work->new_layouts[pool.name] = is_same ? old->second : std::make_shared<ring::Layout>(pool.layout());
    }
    work->summary = describe_reload(*work->before, *work->after, work->old_layouts, work->new_layouts);
  };
  co_await offload(context_, ring_builder_, build);
  for (Membership& pool : proposal.pools) pool.layout = work->new_layouts.at(pool.settings().name);
  co_return work->summary;
}

base::Task<> Pools::wait_until_decided(const Monitors& monitors, net::Time deadline) {
  net::Alarm alarm(context_.thread.loop, deadline - context_.thread.loop.now());
  while (!alarm.is_raised() && !std::ranges::all_of(monitors, &Monitor::is_decided)) {
    has_news_.lower();
    co_await first_of(has_news_, alarm);
  }
}

base::Task<> Pools::take_effect() {
  base::Signal is_in_effect(context_.thread.loop);
  rollout_.when_in_effect([&is_in_effect] { is_in_effect.raise(); });
  co_await is_in_effect.wait();
}

bool Pools::has_a_name_moved() const {
  return std::ranges::any_of(
      all(), [](const auto& pool) { return std::ranges::any_of(pool->membership().members, &Monitor::has_moved); });
}

// One that led elsewhere before, so that the pool has missed the writes of its clients.
bool Pools::gains_a_listener(const conf::Config& next, size_t pool) const {
  const std::string& name = next.pools[pool].name;
  const auto led_elsewhere = [&](const conf::Address& address, const std::string& owner) {
    const auto known = listeners_.find(address.text());
    return known != listeners_.end() && known->second != owner && known->second != name;
  };
  return std::ranges::any_of(next.pools[pool].listen,
                             [&](const auto& address) { return led_elsewhere(address, name); }) ||
         (is_routed_to(next, pool) &&
          std::ranges::any_of(next.listen, [&](const auto& address) { return led_elsewhere(address, ""); }));
}

// A new pool that shares nothing with the past keeps what its servers hold, as at the start.
bool Pools::has_missed_nothing(const conf::Config& next, size_t pool) const {
  return !is_routed_to(next, pool) && std::ranges::none_of(next.pools[pool].listen, [&](const auto& address) {
    return listeners_.contains(address.text());
  }) && std::ranges::none_of(addresses_of(next.pools[pool]), [&](const auto& address) {
    return backends_.contains(address);
  });
}

void Pools::remember(const conf::Config& config) {
  context_.journal_budget->limit = config.limits.journal;
  context_.journal_budget->journals = config.backend_count();
  for (const conf::Address& address : config.listen) listeners_[address.text()] = "";
  for (const conf::Pool& pool : config.pools) {
    for (const conf::Address& address : pool.listen) listeners_[address.text()] = pool.name;
    for (const conf::Backend& backend : pool.backends) backends_.insert(backend.address.text());
  }
}

std::vector<std::string> Pools::suspect_backends() const {
  std::vector<std::string> addresses;
  for (const auto& pool : all()) std::ranges::copy(pool->suspect_backends(), std::back_inserter(addresses));
  return addresses;
}

}  // namespace ketamux::control
