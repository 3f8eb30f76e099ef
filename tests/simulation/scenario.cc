#include "tests/simulation/scenario.h"

#include "proxy/control/pool_controller.h"
#include "proxy/worker/worker.h"
#include "tests/simulation/model_client.h"

namespace ketamux::simulation {
namespace {

constexpr size_t kServers = 6;
constexpr auto kStorm = 4s;
constexpr auto kLongestFault = 700ms;

class LiteralResolver final : public net::Resolver {
 public:
  void resolve(const std::string& host, uint16_t port, Callback callback) override {
    callback({{net::Endpoint::literal(host, port).value()}, ""});
  }
};

std::shared_ptr<conf::Config> random_config(World& world) {
  auto config = std::make_shared<conf::Config>();
  conf::Pool& pool = config->pool;
  config->threads = 1 + world.below(3);
  if (world.one_in(4)) config->limits.journal = 1024 + world.below(4096);
  if (world.one_in(3)) config->limits.memory = (256 + world.below(512)) << 10;
  for (size_t i = 2 + world.below(4); i-- > 0;) {
    pool.backends.push_back({{"/" + std::to_string(pool.backends.size())}, std::to_string(world.below(1U << 30))});
  }
  pool.ring.distribution = static_cast<ring::Method>(world.below(3));
  pool.timeout = std::chrono::milliseconds(world.one_in(4) ? 500 : 30 + world.below(70));
  pool.health = {std::chrono::milliseconds(10 + world.below(60)), static_cast<uint32_t>(1 + world.below(4)),
                 static_cast<uint32_t>(1 + world.below(2))};
  if (world.one_in(5)) pool.on_failure = conf::OnFailure::fail;
  if (world.one_in(2)) pool.read_errors = conf::ReadErrors::error;
  return config;
}

// What an operator might change. Names and servers come from small sets, so that they return in other pairs.
void edit(World& world, conf::Pool& pool) {
  std::vector<conf::Backend>& backends = pool.backends;
  const conf::Backend other{{"/" + std::to_string(world.below(kServers))}, "name" + std::to_string(world.below(4))};
  const bool is_new_name = std::ranges::count(backends, other.name, &conf::Backend::name) == 0;
  const bool is_new_server = std::ranges::count(backends, other.address, &conf::Backend::address) == 0;
  conf::Backend& chosen = backends[world.below(backends.size())];
  const size_t kind = world.below(10);
  if (kind < 4 && is_new_name && is_new_server) {
    backends.push_back(other);
  } else if (kind < 5 && backends.size() > 1) {
    std::swap(chosen, backends.back());
    backends.pop_back();
  } else if (kind == 5 && is_new_server) {
    chosen.address = other.address;
  } else if (kind == 6 && is_new_name) {
    chosen.name = other.name;
  } else if (kind == 7) {
    std::swap(chosen.address, backends.front().address);
  } else if (kind == 8) {
    pool.ring.distribution = static_cast<ring::Method>(world.below(3));
    pool.on_failure = static_cast<conf::OnFailure>(world.below(2));
  } else {
    chosen.weight = static_cast<uint32_t>(1 + world.below(3));
  }
}

Words keys_named(const std::string& stem, size_t count) {
  Words keys;
  while (keys.size() < count) keys.push_back(stem + std::to_string(keys.size()));
  return keys;
}

class Scenario {
 public:
  Scenario(uint64_t seed, bool traced) : world_(seed, traced) {
    for (size_t i = 0; i < kServers; ++i) servers_.emplace_back(world_, i);
    for (size_t i = 0; i < config_->threads; ++i) {
      workers_.emplace_back(threads_.emplace_back(world_, dialer_), memory_, pool_.board(), stats_);
    }
    control_thread_.run_at(world_.now(), [this] { pool_.start({}, [] {}); });
    world_.run_for(50ms);
  }

  Coverage run() {
    ModelClient& auditor = add_client();
    const Words untouched = keys_named("cold", 20);
    for (const std::string& key : untouched) auditor.set(key);
    world_.run_for(300ms);

    storm_ends_ = world_.now() + kStorm;
    for (size_t i = 2 + world_.below(4); i-- > 0;) keep_busy(add_client());
    keep_breaking();
    world_.run_for(kStorm + 2s);
    for (const conf::Backend& backend : edited_->pool.backends) pool_.set_drained(backend.name, false, [] {});
    world_.run_for(6s);
    Coverage coverage = check_calm();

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
    workers_[number].serve(std::move(far));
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

  void operate() {
    auto next = std::make_shared<conf::Config>(*edited_);
    std::vector<conf::Backend>& backends = next->pool.backends;
    if (!world_.one_in(4)) {
      edit(world_, next->pool);
      world_.trace("reload to {} backends", backends.size());
      edited_ = next;
      return pool_.reconfigure(std::move(next), [this] { ++reloads_; });
    }
    const std::string name = backends[world_.below(backends.size())].name;
    world_.trace("drain {}", name);
    pool_.set_drained(name, true, [] {});
    control_thread_.run_at(world_.now() + world_.up_to(kLongestFault),
                           [this, name] { pool_.set_drained(name, false, [] {}); });
  }

  Coverage check_calm() {
    for (const ModelClient& client : clients_)
      require(!client.is_open() || client.awaited() == 0, "a request got no reply");
    Coverage coverage{.refetches = stats_.counters.total(stats::Proxy::refetches), .reloads = reloads_};
    for (const control::BackendStatus& backend : pool_.status()) {
      const auto journal = backend.shared->journal.summary();
      require(backend.state == control::State::up, "a healthy backend did not rejoin");
      require(journal.keys == 0 && !journal.has_work, "a journal was not worked off");
      coverage.ejections += backend.ejections;
      coverage.overflows += journal.overflows;
    }
    return coverage;
  }

  World world_;
  Ledger ledger_;
  const std::shared_ptr<conf::Config> config_ = random_config(world_);
  const Words keys_ = keys_named("key", 4 + world_.below(60));
  const bool flushes_ = world_.one_in(4);
  const bool operates_ = world_.one_in(2);
  std::shared_ptr<const conf::Config> edited_ = config_;
  size_t reloads_ = 0;
  bool items_lost_ = flushes_ || operates_;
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

  net::MemoryBudget memory_{config_->limits.memory, config_->threads};
  stats::ProxyStats stats_{config_->threads};
  net::ThreadContext control_{control_thread_, memory_};
  LiteralResolver resolver_;
  control::Events events_;
  control::PoolController pool_{control_, resolver_, events_, config_};
  std::deque<worker::Worker> workers_;
};

}  // namespace

Coverage run_scenario(uint64_t seed, bool traced) { return Scenario(seed, traced).run(); }

}  // namespace ketamux::simulation
