#include "proxy/control/standalone.h"

#include "conf/changes.h"

namespace ketamux::control {

Standalone::Standalone(Pools& pools, Offloaders offloaders, ConfigPtr config, const Inheritance& inheritance,
                       PoolServers::WhereMoved where_moved)
    : pools_(pools),
      is_takeover_(inheritance.is_takeover),
      publisher_(pools, offloaders.for_views),
      planner_(pools, publisher_, offloaders.for_views),
      proposer_(pools, planner_, offloaders.for_reloads, history_, std::move(where_moved)) {
  publish_inheritance(pools, config, inheritance);
  publisher_.start([this](const conf::Config& next) { history_.add(next); });
  if (!inheritance.state) return;
  history_ = inheritance.state->history;
  first_ = std::move(config);
  planner_.begin_serving();
}

void Standalone::import(const pool::View& view) {
  for (size_t i = 0; i < view.pools.size(); ++i) {
    if (const PoolControl* const pool = pools_.find(view.config->pools[i].name))
      pool->notices()->keeper.import(*view.pools[i], view.config->pools[i], true);
  }
}

void Standalone::start(Done started) {
  // Not before, since a file whose place a fleet's layout takes has led no client anywhere.
  if (!planner_.is_serving()) history_.add(first_ ? *first_ : pools_.config());
  const bool is_changed = first_ && planner_.is_serving() && !conf::describe_changes(pools_.config(), *first_).empty();
  proposer_.reconfigure(std::exchange(first_, nullptr), [this, is_changed, started](const std::string& summary) {
    if (is_changed) pools_.events().add(log::Level::info, "the file has changed since the last process: " + summary);
    tasks_.start(finish_start(started));
  });
  if (is_takeover_) planner_.start();  // its clients are waiting
  proposer_.start();
}

base::Task<> Standalone::finish_start(Done started) {
  co_await publisher_.wait_until_serving();
  started();
}

void Standalone::reconfigure(ConfigPtr config, std::string occasion, Done done) {
  proposer_.reconfigure(std::move(config), [this, occasion, done = std::move(done)](const std::string& summary) {
    pools_.events().add(log::Level::info, occasion + ": " + summary);
    done();
  });
}

void Standalone::set_drained(const std::string& pool, const std::string& backend, bool drained, Outcome outcome) {
  planner_.set_drained(pool, backend, drained);
  planner_.when_in_effect([outcome = std::move(outcome)] { outcome(""); });
}

void Standalone::leave(Done done) { tasks_.start(withdraw(std::move(done))); }

base::Task<> Standalone::withdraw(Done done) {
  co_await publisher_.withdraw();
  done();
}

}  // namespace ketamux::control
