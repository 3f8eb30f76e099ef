#include "tests/simulation/scenario.h"

#include "proxy/control/pools.h"
#include "proxy/worker/worker.h"
#include "tests/simulation/configs.h"
#include "tests/simulation/model_client.h"

namespace ketamux::simulation {
namespace {

constexpr auto kStorm = 4s;
constexpr auto kLongestFault = 700ms;

class LiteralResolver final : public net::Resolver {
 public:
  void resolve(const std::string& host, uint16_t port, Callback callback) override {
    callback({{net::Endpoint::literal(host, port).value()}, ""});
  }
};

enum class Weather : uint8_t {
  storm,     // anything fails
  changes,   // nothing fails, and the operator makes a few changes within the warm-up: no item may be lost
  one_loss,  // one server of a replicated pool dies: no item may be lost
};

std::shared_ptr<const conf::Config> config_for(World& world, Weather weather) {
  conf::Config config = random_config(world);
  conf::Pool& pool = config.pools[0];
  if (weather != Weather::storm) {
    config.limits = {};
    pool.timeout = 1s;
  }
  if (weather == Weather::changes) pool.warm_up = 9s;
  if (weather == Weather::one_loss) pool.ring.replicas = 2;
  return std::make_shared<conf::Config>(std::move(config));
}

Words keys_named(const std::string& stem, size_t count) {
  Words keys;
  while (keys.size() < count) keys.push_back(stem + std::to_string(keys.size()));
  return keys;
}

class Scenario {
 public:
  Scenario(uint64_t seed, bool traced) : world_(seed, traced) {
    ledger_.items_can_be_lost = weather_ == Weather::storm;
    for (size_t i = 0; i < kServers; ++i) servers_.emplace_back(world_, i);
    for (size_t i = 0; i < config_->threads; ++i) {
      workers_.emplace_back(threads_.emplace_back(world_, dialer_), memory_, pools_.bell(), pools_.board(), stats_);
    }
    control_thread_.run_at(world_.now(), [this] { pools_.start({}, [] {}); });
    world_.run_for(50ms);
  }

  Coverage run() {
    ModelClient& auditor = add_client();
    const Words untouched = keys_named("cold", 20);
    for (const std::string& key : untouched) auditor.set(key);
    world_.run_for(300ms);

    storm_ends_ = world_.now() + kStorm;
    for (size_t i = 2 + world_.below(4); i-- > 0;) keep_busy(add_client());
    if (weather_ == Weather::storm) keep_breaking();
    if (weather_ == Weather::changes) plan_changes();
    if (weather_ == Weather::one_loss) plan_loss();
    world_.run_for(kStorm + 2s);
    for (control::PoolController* const pool : pools_.all()) {
      for (const conf::Backend& backend : pool->roster().pool->backends) pool->set_drained(backend.name, false, [] {});
    }
    world_.run_for(6s);
    Coverage coverage = check_calm();

    ledger_.items_can_be_lost = true;  // the warm-up is over
    auditor.get("get", untouched);
    world_.run_for(300ms);
    require(items_lost_ || coverage.overflows != 0 || auditor.hits() == untouched.size(), "an untouched key was lost");
    const size_t hits = auditor.hits();
    for (const std::string& key : keys_) auditor.set(key);
    auditor.get("get", keys_);
    world_.run_for(300ms);
    require(auditor.hits() == hits + keys_.size(), "the pool does not work after the faults are over");

    for (ModelClient& client : clients_) {
      coverage.hits += client.hits();
      client.close();
    }
    world_.run_for(100ms);
    require(stats_.clients == 0, "a client was never let go");
    for (const worker::Worker& worker : workers_) require(worker.bytes_in_use() == 0, "a buffer did not come back");
    return coverage;
  }

 private:
  ModelClient& add_client() {
    const size_t number = clients_.size() % workers_.size();
    auto [near, far] = connect(client_thread_, threads_[number], client_path_);
    workers_[number].serve(std::move(far), "/proxy");
    return clients_.emplace_back(world_, ledger_, clients_.size(), std::move(near));
  }

  void keep_busy(ModelClient& client) {
    if (world_.now() >= storm_ends_) return client.set_reading(true);
    if (world_.one_in(300)) {
      client.close();
      return keep_busy(add_client());
    }
    client.set_reading(!world_.one_in(8));
    if (client.awaited() < 30) {
      for (size_t i = world_.one_in(3) ? world_.below(12) + 1 : 1; i-- > 0;) client.act(keys_);
      if (flushes_ && world_.one_in(100)) client.flush_all();
      client.end_batch();
    }
    world_.after(world_.up_to(world_.one_in(2) ? 2ms : 60ms), [this, &client] { keep_busy(client); });
  }

  void keep_breaking() {
    if (world_.now() >= storm_ends_) return;
    if (operates_ && world_.one_in(2)) {
      control_thread_.run_at(world_.now(), [this] { operate(); });
    } else if (world_.one_in(5)) {
      Thread& thread = world_.one_in(3) ? control_thread_ : threads_[world_.below(threads_.size())];
      thread.pause(world_.up_to(300ms));
    } else if (servers_[world_.below(servers_.size())].misbehave(world_.up_to(kLongestFault))) {
      items_lost_ = true;
    }
    world_.after(world_.up_to(operates_ ? 200ms : 400ms), [this] { keep_breaking(); });
  }

  void plan_changes() {
    for (size_t i = 0; i < routing::kMostSourceRings; ++i) {
      control_thread_.run_at(world_.now() + world_.up_to(kStorm), [this] {
        conf::Config next = *edited_;
        edit_pool(world_, next, 0);
        reload(std::move(next));
      });
    }
  }

  void plan_loss() {
    world_.after(world_.up_to(kStorm), [this] { servers_[world_.below(2)].die(storm_ends_ + 1s - world_.now()); });
  }

  void operate() {
    conf::Config next = *edited_;
    if (world_.one_in(4)) return drain(next.pools[0].backends[world_.below(next.pools[0].backends.size())].name);
    routes_&& world_.one_in(3) ? edit_routes(world_, next) : edit_pool(world_, next, world_.below(next.pools.size()));
    reload(std::move(next));
  }

  void reload(conf::Config next) {
    world_.trace("reload");
    edited_ = std::make_shared<conf::Config>(std::move(next));
    pools_.reconfigure(edited_, [this] { ++reloads_; });
  }

  void drain(const std::string& name) {
    world_.trace("drain {}", name);
    control::PoolController* const pool = pools_.all().front();
    pool->set_drained(name, true, [] {});
    control_thread_.run_at(world_.now() + world_.up_to(kLongestFault),
                           [pool, name] { pool->set_drained(name, false, [] {}); });
  }

  Coverage check_calm() {
    for (const ModelClient& client : clients_)
      require(!client.is_open() || client.awaited() == 0, "a request got no reply");
    Coverage coverage{.refetches = stats_.counters.total(stats::Proxy::refetches), .reloads = reloads_};
    std::vector<control::BackendStatus> backends;
    for (control::PoolController* const pool : pools_.all())
      std::ranges::copy(pool->status().backends, std::back_inserter(backends));
    for (const control::BackendStatus& backend : backends) {
      const auto journal = backend.shared->journal.summary();
      require(backend.state == control::State::up, "a healthy backend did not rejoin");
      require(journal.keys == 0 && !journal.has_work, "a journal was not worked off");
      coverage.ejections += backend.ejections;
      coverage.overflows += journal.overflows;
      coverage.copies += backend.shared->total(&BackendCounters::counters, stats::Backend::copied_to);
    }
    return coverage;
  }

  World world_;
  Ledger ledger_;
  const Weather weather_ = world_.one_in(3) ? static_cast<Weather>(1 + world_.below(2)) : Weather::storm;
  const std::shared_ptr<const conf::Config> config_ = config_for(world_, weather_);
  const Words keys_ = keys_named("key", 4 + world_.below(60));
  const bool flushes_ = world_.one_in(4);
  const bool operates_ = world_.one_in(2);
  const bool routes_ = world_.one_in(2);
  std::shared_ptr<const conf::Config> edited_ = config_;
  size_t reloads_ = 0;
  bool items_lost_ = flushes_ || operates_ || weather_ == Weather::changes;
  Time storm_ends_;

  const Thread::Dialer dialer_ = [this](Thread& from, const net::Endpoint& to) {
    return servers_[std::stoul(to.text().substr(1))].accept(from);
  };
  Path client_path_;
  Thread client_thread_{world_};
  Thread control_thread_{world_, dialer_};
  std::deque<Thread> threads_;
  std::deque<ModelServer> servers_;
  std::deque<ModelClient> clients_;

  base::MemoryBudget memory_{config_->limits.memory, config_->threads};
  stats::ProxyStats stats_{config_->threads};
  net::ThreadContext control_{control_thread_, memory_};
  LiteralResolver resolver_;
  control::Events events_;
  control::Pools pools_{control_, resolver_, events_, config_};
  std::deque<worker::Worker> workers_;
};

}  // namespace

Coverage run_scenario(uint64_t seed, bool traced) { return Scenario(seed, traced).run(); }

}  // namespace ketamux::simulation
