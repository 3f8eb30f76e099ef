#include "proxy/control/pools.h"

#include <algorithm>
#include <list>

namespace ketamux::control {
namespace {

using freshness::Scope;
using routing::Task;

// Callbacks to wait for.
class Awaited {
 public:
  Pools::Done add() {
    return [&signal = signals_.emplace_back()] { signal.raise(); };
  }
  Task all() {
    for (routing::Signal& signal : signals_) co_await signal;
  }

 private:
  std::list<routing::Signal> signals_;
};

bool is_routed_to(const conf::Config& config, size_t pool) {
  return std::ranges::count(config.routes, pool, &conf::Route::pool) != 0;
}

std::vector<std::string> addresses_of(const conf::Pool& pool) {
  std::vector<std::string> addresses;
  for (const conf::Backend& backend : pool.backends) addresses.push_back(backend.address.text());
  return addresses;
}

}  // namespace

Pools::Pools(net::ThreadContext& thread, net::Resolver& resolver, Events& events, ConfigPtr config)
    : context_{thread, resolver, events, bell_, removed_, std::make_shared<freshness::JournalBudget>()},
      board_(bell_, config->threads,
             [this] {
               context_.thread.loop.post([this] {
                 if (news_) news_->raise();
               });
             }),
      config_(std::move(config)) {
  for (size_t i = 0; i < config_->pools.size(); ++i) {
    controllers_[config_->pools[i].name] = std::make_unique<PoolController>(context_, config_, i);
  }
  remember(*config_);
  publish();
}

void Pools::start(std::vector<std::string> suspect, Done started) {
  waiting_.push_back(std::move(started));
  task_.emplace(run(std::move(suspect))).start([] {});
}

void Pools::reconfigure(ConfigPtr config, Done done) {
  wanted_ = std::move(config);
  waiting_.push_back(std::move(done));
  if (news_) news_->raise();
}

Task Pools::run(std::vector<std::string> suspect) {
  Awaited starts;
  for (PoolController* const pool : all()) pool->start(suspect, starts.add());
  co_await starts.all();
  for (;;) {
    while (wanted_) co_await change_to(std::exchange(wanted_, nullptr));
    for (const Done& done : std::exchange(waiting_, {})) done();
    while (!wanted_) co_await news_.emplace();
  }
}

// A pool learns of the keys that it gains before the routes change, so that its floors are read in time, and of those
// that it loses after.
Task Pools::change_to(ConfigPtr next) {
  const Layouts old_layouts = layouts();
  Awaited changes;
  for (size_t i = 0; i < next->pools.size(); ++i) {
    std::unique_ptr<PoolController>& pool = controllers_[next->pools[i].name];
    if (pool) {
      if (gains_a_listener(*next, i)) pool->distrust_all();
      pool->reconfigure(next, Scope(*pool->roster().scope, Scope(*next, i)), changes.add());
    } else {
      pool = std::make_unique<PoolController>(context_, next, i);
      pool->start(has_missed_nothing(*next, i) ? std::vector<std::string>() : addresses_of(next->pools[i]),
                  changes.add());
    }
  }
  remember(*next);
  co_await adoption();
  publish();  // a new pool cannot start before the workers know it
  co_await changes.all();
  co_await adoption();

  const ConfigPtr before = std::exchange(config_, next);
  std::erase_if(controllers_, [&](const auto& entry) {
    const bool is_removed = next->pool_named(entry.first) == conf::Config::kNoPool;
    if (is_removed) entry.second->retire();
    return is_removed;
  });
  publish();
  announce_reload(*before, *next, old_layouts, layouts(), context_.events);
  co_await adoption();

  Awaited losses;
  for (size_t i = 0; i < next->pools.size(); ++i) {
    PoolController* const pool = find(next->pools[i].name);
    const Scope scope(*next, i);
    if (pool->roster().scope->gains_over(scope)) pool->reconfigure(next, scope, losses.add());
  }
  co_await losses.all();
}

Task Pools::adoption() {
  while (!board_.is_adopted_by_all()) co_await news_.emplace();
}

void Pools::publish() {
  const auto directory = std::make_shared<routing::Directory>(routing::Directory{board_.version() + 1, config_, {}});
  for (const auto& [name, pool] : controllers_) directory->pools[name] = pool->shared();
  board_.publish(directory);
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
  context_.budget->limit = config.limits.journal;
  context_.budget->journals = config.backend_count();
  for (const conf::Address& address : config.listen) listeners_[address.text()] = "";
  for (const conf::Pool& pool : config.pools) {
    for (const conf::Address& address : pool.listen) listeners_[address.text()] = pool.name;
    for (const conf::Backend& backend : pool.backends) backends_.insert(backend.address.text());
  }
}

Layouts Pools::layouts() const {
  Layouts layouts;
  for (const auto& [name, pool] : controllers_) layouts[name] = pool->roster().layout;
  return layouts;
}

std::vector<PoolController*> Pools::all() const {
  std::vector<PoolController*> pools;
  for (const conf::Pool& pool : config_->pools) pools.push_back(find(pool.name));
  return pools;
}

PoolController* Pools::find(std::string_view name) const {
  const auto found = controllers_.find(name);
  return found == controllers_.end() ? nullptr : found->second.get();
}

std::vector<std::string> Pools::suspect_backends() const {
  std::vector<std::string> addresses;
  for (const PoolController* const pool : all())
    std::ranges::copy(pool->suspect_backends(), std::back_inserter(addresses));
  return addresses;
}

}  // namespace ketamux::control
