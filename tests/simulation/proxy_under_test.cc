#include "tests/simulation/proxy_under_test.h"

#include "proxy/control/pools.h"
#include "proxy/worker/worker.h"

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

}  // namespace

const size_t ProxyUnderTest::kMostWarmUps = shared::kMostWarmUps;

struct ProxyUnderTest::Parts {
  Parts(const ConfigPtr& config, Thread& thread, net::Resolver& resolver)
      : memory(config->limits.memory, config->threads),
        stats(config->threads),
        control(thread, memory),
        offloader(thread),
        pools(control, resolver, {offloader, offloader}, events, config) {}

  [[nodiscard]] std::vector<control::BackendStatus> backends() const {
    std::vector<control::BackendStatus> all;
    for (const auto& pool : pools.all()) std::ranges::copy(pool->status().backends, std::back_inserter(all));
    return all;
  }

  base::MemoryBudget memory;
  stats::ProxyStats stats;
  net::ThreadContext control;
  SimulatedOffloader offloader;
  control::Events events;
  control::Pools pools;
  std::deque<worker::Worker> workers;
};

ProxyUnderTest::ProxyUnderTest(const ConfigPtr& config, Thread& control, std::deque<Thread>& threads,
                               net::Resolver& resolver)
    : parts_(std::make_unique<Parts>(config, control, resolver)) {
  for (Thread& thread : threads) {
    parts_->workers.emplace_back(thread, parts_->memory, parts_->pools.channel(), parts_->stats);
  }
  control.run_at(control.now(), [this] { parts_->pools.start([] {}); });
}

ProxyUnderTest::~ProxyUnderTest() = default;

void ProxyUnderTest::serve(size_t worker, std::unique_ptr<net::Socket> client) {
  parts_->workers[worker].serve(std::move(client), "/proxy");
}

void ProxyUnderTest::reload(ConfigPtr config, Task acknowledge) {
  parts_->pools.reconfigure(std::move(config), std::move(acknowledge));
}

void ProxyUnderTest::set_drained(const std::string& backend, bool drained) {
  parts_->pools.all().front()->set_drained(backend, drained);
}

void ProxyUnderTest::end_all_drains() {
  for (const auto& pool : parts_->pools.all()) {
    for (const conf::Backend& backend : pool->membership().settings().backends) pool->set_drained(backend.name, false);
  }
}

size_t ProxyUnderTest::clients() const { return parts_->stats.clients; }

size_t ProxyUnderTest::bytes_in_use() const {
  size_t bytes = 0;
  for (const worker::Worker& worker : parts_->workers) bytes += worker.bytes_in_use();
  return bytes;
}

bool ProxyUnderTest::has_ejected(size_t backend) const {
  return parts_->backends()[backend].state == control::State::down;
}

std::string_view ProxyUnderTest::unfinished_recovery() const {
  for (const control::BackendStatus& backend : parts_->backends()) {
    const auto journal = backend.server->journal.summary();
    if (backend.state != control::State::up) return "a healthy backend did not rejoin";
    if (journal.keys != 0 || journal.has_work) return "a journal was not worked off";
  }
  return {};
}

void ProxyUnderTest::report_to(World& world) const {
  world.count(Event::refetches, parts_->stats.counters.total(stats::Proxy::refetches));
  for (const control::BackendStatus& backend : parts_->backends()) {
    world.count(Event::ejections, backend.ejections);
    world.count(Event::overflows, backend.server->journal.summary().overflows);
    world.count(Event::copies, backend.server->total(&BackendCounters::counters, stats::Backend::copied_to));
  }
}

}  // namespace ketamux::simulation
