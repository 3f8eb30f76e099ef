#include "tests/simulation/machine.h"

#include "tests/simulation/configs.h"
#include "tests/simulation/stage.h"

namespace ketamux::simulation {

Machine::Machine(Stage& stage, size_t its_number, ConfigPtr first_file)
    : number(its_number), name("proxy " + std::to_string(number)), file(std::move(first_file)), stage_(stage) {
  start();
}

// Every second machine is in the other zone.
ConfigPtr Machine::own_config() const {
  auto config = std::make_shared<conf::Config>(*file);
  if (!config->zone.empty() && number % 2 == 1) config->zone = config->zone == "east" ? "west" : "east";
  return config;
}

// Its threads are the last of processes_.
std::unique_ptr<ProxyUnderTest> Machine::launch(const ProxyUnderTest::Legacy& legacy) {
  const Thread::Dialer dialer = [this](Thread& from, const net::Endpoint& to) {
    return stage_.servers[server_at(to)].accept(from, paths_to_servers[server_at(to)]);
  };
  Threads& threads = processes_.emplace_back(stage_.world, dialer, stage_.resolver);
  threads.seed = stage_.world.below(SIZE_MAX);
  for (size_t i = 0; i < file->threads; ++i)
    threads.workers.emplace_back(stage_.world, dialer).watch_memory([this] { stage_.check_memory(*proxy); });
  const auto on_view = [this](const pool::View& view) { stage_.witness.note_view(number, view); };
  const ProxyUnderTest::Surroundings around{threads.control, threads.workers, threads.resolver,
                                            stage_.store,    path_to_store,   name,
                                            *this,           threads.seed,    on_view};
  return std::make_unique<ProxyUnderTest>(own_config(), around, legacy);
}

void Machine::start() {
  stage_.world.trace("{} starts{}", name, saved_.empty() ? "" : " from its state");
  const bool has_state = !saved_.empty();
  proxy = launch({std::exchange(saved_, "")});
  threads_ = &processes_.back();
  is_running_ = true;
  mirrors_.clear();
  note_mirrors();
  if (has_state) stage_.witness.look();  // its journals may be worked off before the next look
}

void Machine::stop(Task stopped, bool keeps_state) {
  stage_.world.trace("{} stops", name);
  stage_.world.count(Event::proxy_restarts);
  end_workers();
  in_control_turn([this, keeps_state, stopped = std::move(stopped)] {
    proxy->stop([this, keeps_state, stopped](std::string saved) {
      if (keeps_state) saved_ = std::move(saved);
      control().end();
      stage_.world.after({}, [this, keeps_state, stopped] {
        stage_.witness.note_end_of_process(number, false, keeps_state);
        end_process();
        stopped();
      });
    });
  });
}

void Machine::crash(bool keeps_state, bool reboots) {
  boots_ += reboots ? 1 : 0;
  stage_.world.trace("{} crashes", name);
  stage_.world.count(Event::proxy_crashes);
  if (keeps_state) saved_ = proxy->saved_at_crash();
  end_workers();
  lose_shadows();
  stage_.witness.note_end_of_process(number, true, false);
  end_process();
}

void Machine::note_mirrors() {
  for (size_t i = 0; i < file->pools.size(); ++i) {
    for (const conf::Backend& backend : file->pools[i].backends) {
      if (file->is_mirror(i)) mirrors_.insert(server_behind(backend, stage_.resolver));
    }
  }
}

// The promise does not cover a shadow that outlives the process which knew of it: see docs/promise.md.
void Machine::lose_shadows() {
  for (const size_t server : mirrors_) stage_.servers[server].drop_connections_by(paths_to_servers[server]);
}

void Machine::end_workers() {
  is_running_ = false;
  for (ModelClient* const client : std::exchange(clients_, {})) client->leave();
  for (Thread& worker : workers()) worker.end();
}

void Machine::end_process() {
  control().end();
  proxy->report_to(stage_.world);
  proxy.reset();
  reloads_under_way_ = 0;
  is_pausing_ = false;
}

void Machine::pause(Duration span) {
  stage_.world.trace("{} is frozen for {} ms", name, span / 1ms);
  control().pause(span);
  for (Thread& worker : workers()) worker.pause(span);
}

// A paused thread runs its turns in any order, so each takes the newest config, as it would read the newest file.
void Machine::reload(ConfigPtr next, Task acknowledge) {
  file = std::move(next);
  if (!is_running_) return;
  note_mirrors();
  ++reloads_under_way_;
  in_control_turn([this, acknowledge = std::move(acknowledge)] {
    stage_.world.trace("{}: reload", name);
    proxy->reload(own_config(), [this, acknowledge] {
      stage_.world.trace("{}: reload acknowledged", name);
      stage_.world.count(Event::reloads);
      --reloads_under_way_;
      if (acknowledge) acknowledge();
    });
  });
}

ModelClient& Machine::add_client() {
  const size_t worker = clients_.size() % workers().size();
  auto [client, far] = stage_.connect_client(workers()[worker], *this);
  stage_.world.trace("client {} is one of {}", client.number(), name);
  const auto socket = std::make_shared<std::unique_ptr<net::Socket>>(std::move(far));
  workers()[worker].take_turn([this, worker, socket] { proxy->serve(worker, std::move(*socket)); });
  return *clients_.emplace_back(&client);
}

// A real process also finishes the requests of a client that has left.
bool Machine::has_idle_clients() const {
  const auto waits = [](const ModelClient* client) { return client->is_open() && client->awaited() != 0; };
  return std::ranges::none_of(clients_, waits) && proxy->is_idle() &&
         std::cmp_equal(proxy->clients(), std::ranges::count_if(clients_, &ModelClient::is_open));
}

}  // namespace ketamux::simulation
