#include "tests/simulation/random_run.h"

#include "conf/changes.h"
#include "tests/simulation/configs.h"
#include "tests/simulation/traffic.h"

namespace ketamux::simulation {
namespace {

enum class Weather : uint8_t {
  storm,     // anything fails
  changes,   // nothing fails, and the operator makes a few changes within the warm-up: no item may be lost
  one_loss,  // one server of a replicated pool dies: no item may be lost
  outages,   // a server is out twice, and the others' CAS is of no use: no item may be lost while it is out
  burst,     // many clients at once ask for more than the memory holds
};
constexpr auto kWeatherNames = std::to_array<std::string_view>({"storm", "changes", "one loss", "outages", "burst"});

Weather random_weather(World& world, Hazards hazards) {
  constexpr std::array kStrict{Weather::changes, Weather::changes, Weather::one_loss, Weather::outages};
  if (hazards.has(Hazard::bursts) && world.one_in(20)) return Weather::burst;
  return world.one_in(3) ? world.one_of(kStrict) : Weather::storm;
}

conf::Config config_for(World& world, Weather weather, Hazards hazards) {
  conf::Config config = random_config(world);
  config.pools[0].backends[1].is_drained = weather == Weather::storm && hazards.has_lasting_drain;
  if (weather == Weather::storm) return config;
  conf::Pool& pool = config.pools[0];
  config.limits = {.journal = kRoomyJournal};
  pool.timeout = 1s;
  if (weather == Weather::changes) keep_items(world, pool);
  if (weather == Weather::burst) pool.warm_up = 9s;
  if (weather == Weather::one_loss) pool.ring.replicas = 2;
  if (weather == Weather::burst) config.limits.memory = (256 + world.below(256)) << 10;
  if (weather == Weather::outages) {
    pool.backends.resize(std::min<size_t>(pool.backends.size(), 3));
    pool.ring.replicas = 1;
    pool.on_failure = conf::OnFailure::rehash;
    if (pool.warm_up != 0s) pool.warm_up = 9s;  // its end would rightly lose the items that nobody has touched
  }
  return config;
}

class RandomRun {
 public:
  RandomRun(World& world, Hazards hazards) : world_(world), hazards_(hazards) {}

  void run() {
    world_.trace("weather {}", kWeatherNames[static_cast<size_t>(weather_)]);
    start_servers();
    world_.run_for(50ms);
    stage_.await_start();
    if (weather_ == Weather::changes || weather_ == Weather::one_loss) stage_.ledger.be_strict();
    const Keys untouched = stage_.add_keys("cold", 20);
    stage_.write(*stage_.add_client(), untouched);
    if ((operates_ || weather_ == Weather::changes) && stage_.is_to_age()) stage_.age(traffic_.keys());

    storm_ends_ = world_.now() + storm_length();
    traffic_.start(storm_ends_);
    begin_weather();
    if (world_.one_in(3)) keep_taking_over();
    if (most_padding_ > 50'000 && world_.one_in(2)) {  // so that bulky values take long enough to be passed
      for (ModelServer& server : stage_.servers) server.lag(4ms, storm_length());
    }
    world_.run_for(storm_ends_ - world_.now());
    stage_.await_start();
    stage_.await_reloads();  // one may yet hand a drained server to another name
    machine_.in_control_turn([this] { machine_.proxy->end_all_drains(); });
    stage_.await_calm();
    if (weather_ == Weather::changes) stage_.await_moves();
    ModelClient& auditor = *stage_.add_client();
    if (weather_ == Weather::changes) stage_.read(auditor, untouched);
    stage_.read(auditor, traffic_.keys());
    stage_.ledger.allow_losses();
    if (is_long_) outlast_all_timers();
    audit(auditor, untouched);
    if (weather_ == Weather::storm && world_.is_one_run_in(hazards_.has_lasting_drain ? 1 : 7))
      stage_.audit_outage(server_behind(world_.one_of(stage_.config().pools[0].backends), stage_.resolver),
                          traffic_.keys());
    stage_.finish();
  }

 private:
  [[nodiscard]] Duration storm_length() const {
    if (is_long_) return 4s;
    if (weather_ == Weather::burst) return 100ms;
    return weather_ == Weather::storm || weather_ == Weather::outages ? 1200ms : 600ms;
  }
  Duration fault_length() { return world_.up_to(is_long_ ? 700ms : 400ms) / shortening_; }

  // Large values take most of a run's time, so they are kept for where memory is short, and a few other runs.
  size_t draw_most_padding() {
    const bool is_memory_short = stage_.config().limits.memory < conf::Limits().memory;
    // Clients that all wait for values of over a quarter of the memory may block each other, and are then closed.
    const size_t large = stage_.config().limits.memory < (512 << 10) ? 60'000 : 100'000;
    return weather_ != Weather::burst && world_.one_in(is_memory_short ? 2 : 16) ? large : 2000;
  }

  void start_servers() {
    using Flushes = Expectations::Flushes;
    Expectations& expectations = stage_.expectations;
    expectations.has_old_dialects = hazards_.has(Hazard::old_dialects);
    expectations.sets_must_succeed = weather_ == Weather::burst;
    if (hazards_.has(Hazard::no_flush) && world_.one_in(6)) {
      expectations.flushes = world_.one_in(3) ? Flushes::refused_by_some : Flushes::refused_by_all;
    }
    for (size_t i = 0; i < kServers; ++i) {
      Personality personality = random_release(world_, hazards_);
      if (weather_ == Weather::storm) personality = random_personality(world_, hazards_);
      if (weather_ == Weather::outages && i != first_server(0)) personality = random_stand_in(world_, hazards_);
      personality.allows_flush = expectations.flushes == Flushes::allowed ||
                                 (expectations.flushes == Flushes::refused_by_some && world_.one_in(2));
      stage_.servers[i].start(personality, world_.up_to(world_.one_in(2) ? 1s : 1h));
      if (weather_ == Weather::outages && !personality.evicts)
        stage_.servers[i].items().run_full(Time::max(), kSmallestValue - 1);
    }
  }

  // Of a backend of the first pool.
  size_t first_server(size_t backend) {
    return server_behind(stage_.config().pools[0].backends[backend], stage_.resolver);
  }

  void begin_weather() {
    switch (weather_) {
      case Weather::storm: keep_breaking(); return keep_moving_slabs();
      case Weather::changes: return plan_changes();
      case Weather::one_loss: return plan_loss();
      case Weather::outages: keep_moving_slabs(); return run_outages();
      case Weather::burst: return run_burst();
    }
  }

  // Mostly one that is in use.
  ModelServer& random_server() {
    if (world_.one_in(5)) return world_.one_of(stage_.servers);
    const conf::Pool& pool = world_.one_of(stage_.config().pools);
    return stage_.servers[server_behind(world_.one_of(pool.backends), stage_.resolver)];
  }

  void keep_breaking() {
    if (world_.now() >= storm_ends_) return;
    if (restarts_ && machine_.is_running() && world_.one_in(4)) {
      restart();
    } else if (operates_ && world_.one_in(2)) {
      operate();
    } else if (world_.one_in(5)) {
      (world_.one_in(3) ? machine_.control() : world_.one_of(machine_.workers())).pause(world_.up_to(300ms));
    } else if (moves_names_ && world_.one_in(3)) {
      move_name();
    } else if (random_server().misbehave(fault_length(), hazards_)) {
      items_lost_ = true;
    }
    world_.after(world_.up_to(operates_ || moves_names_ ? 150ms : 250ms) / hazards_.pace, [this] { keep_breaking(); });
  }

  void restart() {
    const auto after_a_while = [this](const Task& task) {
      world_.at(world_.disturb_until(world_.now() + world_.up_to(100ms)), task);
    };
    if (world_.one_in(2)) return machine_.stop([=, this] { after_a_while([this] { machine_.start(); }); });
    machine_.crash(true);
    items_lost_ = true;
    // The promise ends where a write from before a crash lands under the next process.
    after_a_while([this] {
      for (ModelServer& server : stage_.servers) server.go_away({});
      machine_.start();
    });
  }

  void keep_taking_over() {
    world_.after(world_.up_to(400ms), [this] {
      if (world_.now() >= storm_ends_) return;
      if (hazards_.has(Hazard::takeovers)) machine_.take_over();
      keep_taking_over();
    });
  }

  void keep_moving_slabs() {
    if (world_.now() >= storm_ends_) return;
    random_server().move_slab(world_.up_to(200ms), 1 + world_.below(4));
    world_.after(world_.up_to(300ms), [this] { keep_moving_slabs(); });
  }

  void move_name() {
    if (world_.one_in(4)) return stage_.resolver.falter(fault_length());
    const size_t name = world_.below(kNames);
    stage_.resolver.point(name, world_.below(kServersOfName));
    if (world_.one_in(3)) stage_.servers[stage_.resolver.server_for(name)].freeze(fault_length());
    if (world_.one_in(2)) world_.at(world_.disturb_until(world_.now() + world_.up_to(200ms)), [this] { move_name(); });
  }

  void operate() {
    conf::Config next = stage_.config();
    if (world_.one_in(4)) return drain(world_.one_of(next.pools[0].backends).name);
    const bool reroutes = edits_routes_ && world_.one_in(3);
    reroutes ? edit_routes(world_, next) : edit_pool(world_, next, world_.below(next.pools.size()));
    if (!may_be_refused(next)) stage_.reload(std::move(next));
  }

  // A real process checks each file against the one in effect, which may be any since it last had no reload to do.
  bool may_be_refused(const conf::Config& next) try {
    if (!machine_.is_reloading()) recent_files_.clear();
    recent_files_.push_back(machine_.file);
    for (const ConfigPtr& file : recent_files_) conf::check_reloadable(*file, next);
    return false;
  } catch (const std::runtime_error&) {
    return true;
  }

  // A paused control thread may run these two in either order, so the undrain is planned by the drain.
  void drain(const std::string& name) {
    machine_.in_control_turn([this, name] {
      world_.trace("drain {}", name);
      machine_.proxy->set_drained(name, true);
      machine_.control().run_at(world_.disturb_until(world_.now() + fault_length()),
                                [this, name] { machine_.proxy->set_drained(name, false); });
    });
  }

  void change_ring() {
    conf::Config next = stage_.config();
    edit_pool(world_, next, 0);
    stage_.reload(std::move(next));
  }

  void plan_changes() {
    if (world_.one_in(4)) {
      for (ModelServer& server : stage_.servers) server.lag(world_.up_to(150ms), storm_length());
    }
    for (size_t i = 0; i < ProxyUnderTest::kMostWarmUps; ++i) {
      world_.after(world_.up_to(storm_length()), [this] { change_ring(); });
    }
  }

  // It returns after the clients have had their last replies.
  void plan_loss() {
    const Time end = world_.disturb_until(storm_ends_ + 100ms);
    world_.after(world_.up_to(storm_length()), [this, end] {
      stage_.servers[first_server(world_.below(2))].go_away(end - world_.now());
      // A write that the server may have run must not be run again, and so fails.
      stage_.ledger.be_strict(1ms);
    });
  }

  void run_outages() {
    constexpr auto kTimeToSettle = 50ms;
    ModelServer& home = stage_.servers[first_server(0)];
    const Duration period = storm_length() / 2;
    for (Time end = world_.now() + period; end <= storm_ends_; end += period) {
      world_.run_for(world_.up_to(period / 3));
      home.go_away(1h);
      stage_.await_ejection(0);
      world_.run_for(kTimeToSettle);
      world_.trace("no item may be lost from now on");
      stage_.ledger.be_strict();
      world_.count(Event::stand_in_outages);
      world_.run_for(end - period / 3 - world_.now());
      stage_.ledger.allow_losses();
      home.come_back();
      world_.run_for(end - world_.now());
    }
  }

  void run_burst() {
    if (world_.one_in(2)) {
      change_ring();
      stage_.await_reloads();
    }
    for (ModelServer& server : stage_.servers) server.lag(10ms, 100ms);
    traffic_.burst();
  }

  // Warm-ups end, placeholders expire, and anything that was merely late shows.
  void outlast_all_timers() {
    world_.count(Event::long_storms);
    world_.run_for(9s);
    stage_.await_calm(1s);
  }

  void audit(ModelClient& auditor, const Keys& untouched) {
    machine_.proxy->report_to(world_);
    const bool may_be_lost = items_lost_ || stage_.ledger.may_have_flushed() ||
                             world_.coverage()[static_cast<size_t>(Event::overflows)] != 0;
    require(stage_.read(auditor, untouched) == untouched.size() || may_be_lost, "an untouched key was lost");
    stage_.read(auditor, traffic_.keys());
    // With a tiny journal, a server whose CAS is of no use keeps only a few of the keys that it has gained.
    const Keys& all = traffic_.keys();
    const size_t count = stage_.config().limits.journal < kRoomyJournal ? 4 : all.size();
    const Keys keys(all.begin(), all.begin() + static_cast<ptrdiff_t>(count));
    stage_.write(auditor, keys);
    require(stage_.read(auditor, keys) == keys.size(), "the pool does not work after the faults are over");
  }

  World& world_;
  const Hazards hazards_;
  const Weather weather_ = random_weather(world_, hazards_);
  // Many short runs find more in a minute than a few long ones, but some faults need a long history.
  const bool is_long_ = weather_ != Weather::burst && world_.one_in(25);
  const bool operates_ = weather_ == Weather::storm && world_.one_in(2);
  const int shortening_ = hazards_.draw_shortening(world_);
  const bool edits_routes_ = world_.one_in(2);
  const bool moves_names_ = weather_ == Weather::storm && hazards_.has(Hazard::moving_names) && world_.one_in(3);
  const bool restarts_ = weather_ == Weather::storm && world_.one_in(4);
  Stage stage_{world_, config_for(world_, weather_, hazards_)};
  Machine& machine_ = stage_.machines.front();
  const size_t most_padding_ = draw_most_padding();
  // A dozen long keys make a line that is too long for an old memcached.
  Traffic traffic_{stage_,
                   stage_.add_keys(world_.one_in(16) ? "key" + std::string(230, '-') : "key", 4 + world_.below(60)),
                   most_padding_};
  bool items_lost_ = operates_ || moves_names_ || weather_ == Weather::changes || weather_ == Weather::burst;
  std::vector<ConfigPtr> recent_files_;
  Time storm_ends_;
};

}  // namespace

void run_at_random(World& world, Hazards hazards) { RandomRun(world, hazards).run(); }

}  // namespace ketamux::simulation
