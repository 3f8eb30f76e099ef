#include "tests/simulation/proxy_under_test.h"

#include "proxy/control/pause.h"
#include "proxy/control/standalone.h"
#include "proxy/control/state/saved_state_documents.h"
#include "proxy/fleet/member.h"
#include "proxy/frontend/worker.h"
#include "proxy/notices/folding.h"

namespace ketamux::simulation {

namespace {

// The work takes a while, and its result comes back in a later turn.
class SimulatedOffloader final : public base::Offloader {
 public:
  explicit SimulatedOffloader(Thread& thread) : thread_(thread) {}

  void run(Task work, Task then) override {
    World& world = thread_.world();
    thread_.run_at(thread_.now() + world.up_to(world.one_in(10) ? 5ms : 100us), [work, then] {
      work();
      then();
    });
  }

 private:
  Thread& thread_;
};

// A simulated thread cannot block, so where the real control thread would wait for a worker, this one asks again later.
class SimulatedWorkers final : public control::Pause::Workers {
 public:
  SimulatedWorkers(std::deque<Thread>& threads, std::deque<frontend::Worker>& workers)
      : threads_(threads), workers_(workers) {}

  void set_paused(bool is_paused) override {
    auto next = workers_.begin();
    for (Thread& thread : threads_) thread.post([is_paused, &worker = *next++] { worker.set_paused(is_paused); });
  }

  bool come_to_rest() override {
    if (!std::ranges::all_of(threads_, &Thread::is_caught_up)) return false;
    size_t at_rest = 0;
    for (size_t i = 0; i < threads_.size(); ++i)
      threads_[i].take_turn([&] { at_rest += workers_[i].come_to_rest() ? 1 : 0; });
    return at_rest == threads_.size();
  }

 private:
  std::deque<Thread>& threads_;
  std::deque<frontend::Worker>& workers_;
};

// Far shorter than a real one, or no lease would run out within a storm.
constexpr std::chrono::milliseconds kShortestLease(100);

}  // namespace

const size_t ProxyUnderTest::kMostWarmUps = pool::kMostWarmUps;

struct ProxyUnderTest::Parts {
  Parts(const ConfigPtr& config, const Surroundings& around, const Legacy& legacy)
      : file(config),
        memory(config->limits.memory, config->threads),
        stats(config->threads),
        control(around.control, memory),
        offloader(around.control),
        pools(control, around.resolver, events, *config, {around.name, around.host, around.seed, kShortestLease}),
        pausable(around.workers, workers) {
    control::Inheritance inheritance{.is_takeover = legacy.is_takeover, .cleared_keys = legacy.cleared_keys};
    if (!legacy.state.empty()) inheritance.state = state::read_state(legacy.state, {});
    const control::Offloaders offloaders{offloader, offloader};
    if (config->fleet) {
      store = around.store.link(around.control, control.memory, around.path_to_store, config->fleet->lease);
      auto joining = std::make_unique<fleet::Member>(pools, offloaders, *store, config, inheritance);
      member = joining.get();
      view_source = std::move(joining);
    } else {
      view_source = std::make_unique<control::Standalone>(pools, offloaders, config, inheritance);
    }
    pools.on_publishing([this, around] {
      World& world = around.control.world();
      const pool::PoolView& first = *pools.view().pools[0];
      const pool::Standing& standing = *first.standing;
      const auto permits = [&](const auto& pool) {
        return pool->standing->permit->holds(around.control) || pool->standing->is_cut_off;
      };
      world.trace("{} routes by ring {}: {} warm-ups, {} epochs, {} over all, {} rivals, {} owed{}{}{}{}", around.name,
                  first.ring_version, first.warm_ups.size(), standing.epochs.size(), standing.floors_over_all.size(),
                  standing.rivals.size(), standing.owed.size(), standing.is_alone ? ", alone" : "",
                  standing.has_disputes ? ", disputes" : "", standing.is_cut_off ? ", cut off" : "",
                  permits(pools.view().pools[0]) ? "" : ", no permit");
      if (!standing.rivals.empty()) world.count(Event::disputes);
      has_served = has_served || std::ranges::any_of(pools.view().pools, permits);
      if (has_served) around.on_view(pools.view());
    });
  }

  [[nodiscard]] std::vector<control::BackendStatus> backends() const {
    std::vector<control::BackendStatus> all;
    for (const auto& pool : pools.all()) {
      for (const pool::ServerId id : pool->view()->placement.servers) all.push_back(pool->status_of(id));
    }
    return all;
  }

  ConfigPtr file;
  base::MemoryBudget memory;
  stats::ProxyStats stats;
  net::ThreadContext control;
  SimulatedOffloader offloader;
  control::Events events;
  control::Pools pools;
  std::unique_ptr<fleet::Store> store;
  std::unique_ptr<control::ViewSource> view_source;
  fleet::Member* member = nullptr;
  std::deque<frontend::Worker> workers;
  SimulatedWorkers pausable;
  std::optional<control::Pause> pause;
  bool has_started = false;
  bool has_served = false;
};

ProxyUnderTest::ProxyUnderTest(const ConfigPtr& config, const Surroundings& surroundings, const Legacy& legacy)
    : parts_(std::make_unique<Parts>(config, surroundings, legacy)) {
  for (Thread& thread : surroundings.workers) {
    parts_->workers.emplace_back(thread, parts_->memory, parts_->pools.channel(), parts_->stats);
  }
  surroundings.control.run_at(surroundings.control.now(),
                              [this] { parts_->view_source->start([this] { parts_->has_started = true; }); });
}

ProxyUnderTest::~ProxyUnderTest() = default;

bool ProxyUnderTest::has_started() const { return parts_->has_started; }

void ProxyUnderTest::serve(size_t worker, std::unique_ptr<net::Socket> client, const frontend::ClientState& state) {
  frontend::Worker& serving = parts_->workers[worker];
  serving.serve(std::move(client), *serving.context().router.listener(state.listener), state);
}

void ProxyUnderTest::reload(ConfigPtr config, Task acknowledge) {
  parts_->file = config;
  parts_->view_source->reconfigure(std::move(config), "reloaded", std::move(acknowledge));
}

void ProxyUnderTest::set_drained(const std::string& backend, bool drained) {
  parts_->view_source->set_drained(parts_->pools.all().front()->name(), backend, drained,
                                   [](const std::string& /*obstacle*/) {});
}

// By its file, since a member may follow another layout for a moment.
void ProxyUnderTest::end_all_drains() {
  for (const conf::Pool& pool : parts_->file->pools) {
    for (const conf::Backend& backend : pool.backends)
      parts_->view_source->set_drained(pool.name, backend.name, false, [](const std::string& /*obstacle*/) {});
  }
}

void ProxyUnderTest::pause(std::function<void(std::optional<Legacy>)> done) {
  parts_->pause.emplace(parts_->pools, parts_->pausable, [this, done = std::move(done)](bool is_at_rest) {
    if (!is_at_rest) return done(std::nullopt);
    Legacy legacy{state::write_state(whole_state(parts_->pools, *parts_->view_source), {}), true,
                  std::string(cleared_keys_of(parts_->pools))};
    for (frontend::Worker& worker : parts_->workers) worker.add_client_states(legacy.clients);
    done(std::move(legacy));
  });
}

void ProxyUnderTest::go_on() { parts_->pause.reset(); }

void ProxyUnderTest::close_connections() {
  parts_->pools.fall_silent();
  for (frontend::Worker& worker : parts_->workers) worker.close_connections();
}

void ProxyUnderTest::stop(std::function<void(std::string saved)> done) {
  for (frontend::Worker& worker : parts_->workers) worker.doubt_unfinished_writes();
  parts_->view_source->leave([this, done = std::move(done)] {
    done(state::write_state(whole_state(parts_->pools, *parts_->view_source), {}));
  });
}

std::string ProxyUnderTest::saved_at_crash() const { return state::write_state(parts_->view_source->state(), {}); }

const pool::View& ProxyUnderTest::view() const { return parts_->pools.view(); }

size_t ProxyUnderTest::clients() const { return parts_->stats.clients; }

bool ProxyUnderTest::is_idle() const {
  return std::ranges::all_of(parts_->workers, [](const auto& each) { return each.is_idle(); });
}

base::MemoryBudget& ProxyUnderTest::memory() { return parts_->memory; }

size_t ProxyUnderTest::bytes_in_use() const {
  size_t bytes = 0;
  for (const frontend::Worker& worker : parts_->workers) bytes += worker.bytes_in_use();
  return bytes;
}

bool ProxyUnderTest::has_ejected(size_t backend) const {
  return parts_->backends()[backend].state == control::State::down;
}

bool ProxyUnderTest::is_warming_up() const { return !parts_->pools.view().pools.front()->warm_ups.empty(); }

uint64_t ProxyUnderTest::forgotten_up_to() const {
  uint64_t sum = 0;
  for (const auto& pool : parts_->pools.all()) sum += notices::forgotten_up_to(pool->notices()->keeper.news());
  return sum;
}

bool ProxyUnderTest::has_drains() const {
  return std::ranges::count(parts_->backends(), control::State::drained, &control::BackendStatus::state) != 0;
}

bool ProxyUnderTest::has_doubts() const {
  return std::ranges::any_of(parts_->pools.monitors(),
                             [](const auto& each) { return each->server()->journal.summary().has_doubts; });
}

bool ProxyUnderTest::is_serving() const {
  return std::ranges::all_of(parts_->pools.view().pools,
                             [this](const auto& pool) { return pool->standing->permit->holds(parts_->pools.loop()); });
}

bool ProxyUnderTest::has_disputes() const {
  return std::ranges::any_of(parts_->pools.view().pools, [](const auto& pool) { return pool->standing->has_disputes; });
}

bool ProxyUnderTest::is_alone() const {
  return std::ranges::any_of(parts_->pools.view().pools, [](const auto& pool) { return pool->standing->is_alone; });
}

bool ProxyUnderTest::is_settled() const { return parts_->pools.channel().is_adopted_by_all() && is_serving(); }

ServerSet ProxyUnderTest::servers_behind() {
  ServerSet behind;
  for (const auto& [id, monitor] : parts_->pools.context().monitors) {
    const pool::Server& server = *monitor->server();
    const bool was_used = std::exchange(journal_changes_[static_cast<uint64_t>(id)], server.journal.changes()) !=
                          server.journal.changes();
    if ((was_used || !server.journal.is_empty() || server.is_unreachable) && monitor->endpoint())
      behind.set(server_at(*monitor->endpoint()));
  }
  return behind;
}

bool ProxyUnderTest::has_its_layout() const {
  return parts_->member == nullptr || (!parts_->member->is_file_behind() && parts_->member->is_in_step());
}

std::string_view ProxyUnderTest::unfinished_recovery() const {
  if (!has_started()) return "a proxy did not start";
  if (!is_serving()) return "a proxy got no lease";
  if (parts_->member != nullptr && !parts_->member->has_lease()) return "a member did not rejoin";
  if (!has_its_layout()) return "the fleet did not take the layout";
  if (has_disputes()) return "the proxies did not agree";
  for (const control::BackendStatus& backend : parts_->backends()) {
    const auto journal = backend.server->journal.summary();
    const control::State due = backend.backend.is_drained ? control::State::drained : control::State::up;
    if (backend.state != due || backend.server->is_unreachable) return "a healthy backend did not rejoin";
    if (journal.keys != 0 || journal.has_work) return "a journal was not worked off";
  }
  return {};
}

void ProxyUnderTest::report_to(World& world) const {
  world.count(Event::refetches, parts_->stats.counters.total(stats::Proxy::refetches));
  for (const auto& pool : parts_->pools.all())
    world.count(Event::shadows, pool->state().mirror_counters.total(stats::Mirror::requests));
  world.count(Event::near_hits, parts_->stats.counters.total(stats::Proxy::near_hits));
  for (const control::BackendStatus& backend : parts_->backends()) {
    const auto total = [&](stats::Backend name) { return backend.server->total(&BackendCounters::counters, name); };
    world.count(Event::shared_reads, total(stats::Backend::shared_reads));
    world.count(Event::hedged_reads, total(stats::Backend::hedged_reads));
    world.count(Event::rescued_reads, total(stats::Backend::rescued_reads));
    if (backend.backend.is_spare && total(stats::Backend::requests) != 0) world.count(Event::spares_in_use);
    world.count(Event::ejections, backend.ejections);
    world.count(Event::overflows, backend.server->journal.summary().overflows);
    world.count(Event::copies, total(stats::Backend::copied_to));
  }
}

}  // namespace ketamux::simulation
