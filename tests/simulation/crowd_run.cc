#include "tests/simulation/configs.h"
#include "tests/simulation/random_run.h"
#include "tests/simulation/traffic.h"

namespace ketamux::simulation {
namespace {

// A planned run has no fault. The operator rolls out changes, drains and restarts proxies, and no request may fail, no
// item be lost and no lock have two winners. With `crashes`, proxies crash and freeze, which may fail requests but lose
// no item. In a storm anything may happen to proxies, the store, and all servers but one in each pool.
enum class Forecast : uint8_t { planned, crashes, storm };
constexpr auto kForecastNames = std::to_array<std::string_view>({"planned changes", "crashes", "a storm"});
// By pool. They answer all proxies and keep their boards, as the promise needs of one server.
constexpr std::array<size_t, 2> kWitnesses{0, 6};

conf::Config crowd_config(World& world, Forecast forecast, bool is_fleet, Hazards hazards) {
  conf::Config config = random_config(world);
  config.threads = 1 + world.below(2);
  config.limits.memory = conf::Limits().memory;
  if (is_fleet) config.fleet = {.lease = std::chrono::milliseconds(150 + world.below(150))};
  conf::Pool& pool = config.pools[0];
  pool.health.interval += 20ms;
  pool.timeout = std::min(pool.timeout, 100ms);
  if (forecast != Forecast::planned) pool.backends[0].address = {fixed_address(kWitnesses[0])};
  pool.backends[1].is_drained = forecast == Forecast::storm && hazards.has_lasting_drain;
  if (forecast == Forecast::storm) return config;
  config.limits = {.journal = kRoomyJournal};
  pool.timeout = forecast == Forecast::planned ? 1s : 150ms;
  pool.warm_up = 1min;
  if (forecast == Forecast::planned) keep_items(world, pool);
  return config;
}

// Some keys go to a *twin*, a second pool over the same servers. The two take each other for other proxies.
conf::Config with_twin(conf::Config config) {
  config.pools.push_back(config.pools[0]);
  config.pools[1].name = "second";
  config.routes.insert(config.routes.begin(), {{"idle1", 1}, {"key1", 1}});
  return config;
}

conf::Config without_twin(conf::Config config) {
  config.pools.resize(1);
  config.routes = {{"", 0}};
  return config;
}

bool has_witnesses(const conf::Config& config) {
  for (size_t i = 0; i < config.pools.size(); ++i) {
    if (std::ranges::count(config.pools[i].backends, conf::Address{fixed_address(kWitnesses[i])},
                           &conf::Backend::address) == 0)
      return false;
  }
  return true;
}

class CrowdRun {
 public:
  CrowdRun(World& world, Hazards hazards, bool is_fleet) : world_(world), hazards_(hazards), is_fleet_(is_fleet) {}

  void run() {
    world_.trace("{} proxies, {}", stage_.machines.size(), kForecastNames[static_cast<size_t>(forecast_)]);
    stage_.expectations.has_several_proxies = true;  // even one, since it may lose its state
    start_servers();
    stage_.await_start();
    if (!is_storm_) stage_.ledger.be_strict(is_planned_ ? Duration() : 24h);
    const Keys idle = stage_.add_keys("idle", is_planned_ ? 12 : 0);
    if (is_planned_) stage_.write(*stage_.add_client(), idle);
    if (forecast_ != Forecast::crashes && !hazards_.has_twins && stage_.is_to_age()) stage_.age(traffic_.keys());
    end_ = world_.now() + (is_planned_ ? 500ms : 1200ms);
    traffic_.start(end_);
    is_planned_ ? plan_changes() : keep_breaking();
    for (size_t i = world_.one_in(2) ? world_.below(5) : 0; i-- > 0;)
      later(end_ - world_.now(), [this, &machine = random_machine()] {
        if (hazards_.has(Hazard::takeovers)) machine.take_over();
      });
    world_.run_for(end_ - world_.now());
    calm_down();
    if (is_planned_) {
      stage_.await_moves();
      stage_.read(*stage_.add_client(), idle);
    }
    for (Machine& machine : stage_.machines) stage_.read(machine.add_client(), traffic_.keys());
    stage_.ledger.allow_losses();
    audit();
    if (is_storm_ && world_.is_one_run_in(hazards_.has_lasting_drain ? 1 : 7))
      stage_.audit_outage(random_server(), traffic_.keys());
    stage_.finish();
  }

 private:
  void start_servers() {
    stage_.expectations.has_old_dialects = hazards_.has(Hazard::old_dialects);
    for (size_t i = 0; i < kServers; ++i) {
      const Personality personality =
          !is_storm_ || is_witness(i) ? random_release(world_, hazards_) : random_personality(world_, hazards_);
      stage_.servers[i].start(personality, world_.up_to(1h));
    }
  }

  void later(Duration most, Task task) {
    world_.at(world_.disturb_until(world_.now() + world_.up_to(most)), std::move(task));
  }
  Machine& random_machine() { return world_.one_of(stage_.machines); }

  static bool is_witness(size_t server) { return std::ranges::count(kWitnesses, server) != 0; }

  // Mostly one that is in use, and never a witness.
  size_t random_server() {
    size_t server = kWitnesses[0];
    while (is_witness(server)) {
      server = world_.one_in(8)
                   ? world_.below(kServers)
                   : server_behind(world_.one_of(world_.one_of(stage_.config().pools).backends), stage_.resolver);
    }
    return server;
  }

  void plan_changes() {
    later(400ms, [this] { roll_out(); });
    later(400ms, [this] { world_.one_in(2) ? roll_out() : drain(); });
    for (size_t i = world_.below(4) * static_cast<size_t>(hazards_.pace); i-- > 0;)
      later(500ms, [this] { restart(random_machine()); });
  }

  void keep_breaking() {
    if (world_.now() >= end_) return;
    const Duration length = world_.up_to(world_.one_in(3) ? 1000ms : 300ms) / shortening_;
    const size_t kind = is_storm_ ? world_.below(20) : 6;
    if (kind < 6) {
      stage_.servers[random_server()].misbehave(length, hazards_);
    } else if (kind < 14) {
      break_member(random_machine(), length);
    } else if (kind == 14 && is_fleet_) {
      world_.one_in(3) ? stage_.store.restore() : stage_.store.go_down(length);
    } else if (kind == 15) {
      stage_.servers[random_server()].move_slab(length, 1 + world_.below(4));
    } else if (kind == 16 && hazards_.has(Hazard::moving_names)) {
      stage_.resolver.point(world_.below(kNames), world_.below(kServersOfName));
    } else {
      kind == 17 ? drain() : roll_out();
    }
    world_.after(world_.up_to(between_faults_) / hazards_.pace, [this] { keep_breaking(); });
  }

  void break_member(Machine& machine, Duration length) {
    if (!machine.is_running()) return;
    const auto cut = [&](Path& path, std::string_view from) {
      world_.trace("{} is cut off from {} for {} ms", machine.name, from, length / 1ms);
      world_.count(Event::member_cuts);
      path.cut_until = world_.disturb_until(std::max(path.cut_until, world_.now() + length));
    };
    const size_t server = random_server();
    switch (world_.below(is_storm_ ? 7 : 5)) {
      case 0: return machine.pause(length);
      case 1: return (world_.one_in(2) ? machine.control() : world_.one_of(machine.workers())).pause(length);
      case 2: return restart(machine);
      case 3: machine.crash(world_.one_in(2), world_.one_in(2)); return later(length, [&machine] { machine.start(); });
      case 4: return cut(machine.path_to_store, "the store");
      default: return cut(machine.paths_to_servers[server], "server " + std::to_string(server));
    }
  }

  // As a real one does, a member first answers what it owes.
  void restart(Machine& machine) {
    if (!machine.is_open()) return;
    if (is_planned_ && !machine.has_idle_clients()) return later(1ms, [this, &machine] { restart(machine); });
    const auto start = [this, &machine, stopped = world_.now()] {
      // The others do not wait for a proxy that is away for a whole warm-up. To start it with the file from before
      // would be a step back to a ring without their new servers, which is no planned change.
      if (is_planned_ && world_.now() - stopped >= stage_.config().pools[0].warm_up)
        machine.file = stage_.set_config(stage_.config());
      machine.start();
    };
    machine.stop([this, start] { later(50ms, start); }, is_planned_ || !world_.one_in(3));
  }

  void roll_out() {
    conf::Config next = hazards_.has_twins ? without_twin(stage_.config()) : stage_.config();
    const bool reroutes = !is_planned_ && world_.one_in(4);
    if (!reroutes) edit_pool(world_, next, world_.below(next.pools.size()));
    if (reroutes && !hazards_.has_twins) edit_routes(world_, next);
    // A fleet leaves it to its operator to keep clients off a mirror's servers, and this one picks servers at random.
    next.pools[0].mirror.reset();
    if (!is_planned_ && !has_witnesses(next)) return;
    const bool had_twin = stage_.config().pools.size() > 1;
    stage_.set_config(hazards_.has_twins && had_twin != reroutes ? with_twin(next) : next);
    for (Machine& machine : stage_.machines)
      later(world_.one_in(2)                  ? 10ms
            : is_planned_ || world_.one_in(2) ? 200ms
                                              : 1s,
            [this, &machine] { machine.reload(stage_.set_config(stage_.config()), nullptr); });
  }

  void drain() {
    Machine& machine = random_machine();
    const std::vector<conf::Backend>& backends = stage_.config().pools[0].backends;
    // A planned change may leave only one backend, and that must not be the drained one.
    if (!machine.is_open() || (is_planned_ && backends.size() < 3)) return;
    machine.in_control_turn([this, &machine, name = world_.one_of(backends).name] {
      world_.trace("{}: drain {}", machine.name, name);
      machine.proxy->set_drained(name, true);
      machine.control().run_at(world_.disturb_until(world_.now() + world_.up_to(400ms)),
                               [&machine, name] { machine.proxy->set_drained(name, false); });
    });
  }

  void calm_down() {
    Machine& first = stage_.machines.front();
    const auto is_at_work = [](const Machine& machine) { return !machine.is_open() || machine.is_being_taken_over(); };
    stage_.await(20s, 20ms, [&] {
      return world_.is_disturbed() || std::ranges::any_of(stage_.machines, is_at_work) ? "a member did not start" : "";
    });
    stage_.await_reloads(20s);
    world_.run_for(50ms);  // for a drain that a cut has held up
    first.in_control_turn([&first] { first.proxy->end_all_drains(); });
    stage_.await_calm(20s);
  }

  // What one member writes, another must find.
  void audit() {
    for (const Machine& machine : stage_.machines) machine.proxy->report_to(world_);
    ModelClient& writer = stage_.machines.front().add_client();
    ModelClient& reader = stage_.machines.back().add_client();
    stage_.write(writer, traffic_.keys());
    const size_t hits = stage_.read(reader, traffic_.keys());
    require(hits == traffic_.keys().size() || is_storm_, "the proxies do not work together afterwards");
  }

  World& world_;
  const Hazards hazards_;
  const bool is_fleet_;
  const Forecast forecast_ = world_.one_in(4)   ? Forecast::planned
                             : world_.one_in(6) ? Forecast::crashes
                                                : Forecast::storm;
  const bool is_planned_ = forecast_ == Forecast::planned;
  const bool is_storm_ = forecast_ == Forecast::storm;
  const Duration between_faults_ = world_.one_in(2) ? 150ms : 400ms;
  const int shortening_ = hazards_.draw_shortening(world_);
  const conf::Config first_config_ = crowd_config(world_, forecast_, is_fleet_, hazards_);
  Stage stage_{world_, hazards_.has_twins ? with_twin(first_config_) : first_config_,
               !is_fleet_ && world_.one_in(6) ? 1 : 2 + world_.below(world_.one_in(3) ? 4 : 2)};
  Traffic traffic_{stage_, stage_.add_keys("key", 2 + world_.below(world_.one_in(2) ? 6 : 30)),
                   world_.one_in(16) ? 80'000U : 200U};
  Time end_;
};

}  // namespace

void run_fleet_at_random(World& world, Hazards hazards) { CrowdRun(world, hazards, true).run(); }
void run_peers_at_random(World& world, Hazards hazards) { CrowdRun(world, hazards, false).run(); }

}  // namespace ketamux::simulation
