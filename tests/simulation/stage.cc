#include "tests/simulation/stage.h"

#include "tests/simulation/heap.h"

namespace ketamux::simulation {

Stage::Stage(World& its_world, const conf::Config& first_config)
    : world(its_world),
      control_thread(world, dialer()),
      config_(std::make_shared<conf::Config>(first_config)),
      heap_before_(HeapCharge::bytes) {
  for (size_t i = 0; i < kServers; ++i) servers.emplace_back(world, network, hold, i);
  for (size_t i = 0; i < config_->threads; ++i) {
    worker_threads.emplace_back(world, dialer()).watch_memory([this] { check_memory(); });
  }
  proxy = std::make_unique<ProxyUnderTest>(config_, control_thread, worker_threads, resolver);
}

Thread::Dialer Stage::dialer() {
  return [this](Thread& from, const net::Endpoint& to) { return servers[server_at(to)].accept(from); };
}

ModelClient& Stage::add_client() {
  const size_t worker = clients_.size() % worker_threads.size();
  auto [near, far] = network.connect(client_thread_, worker_threads[worker], client_path_);
  const auto socket = std::make_shared<std::unique_ptr<net::Socket>>(std::move(far));
  worker_threads[worker].take_turn([this, worker, socket] { proxy->serve(worker, std::move(*socket)); });
  return clients_.emplace_back(world, ledger, expectations, clients_.size(), std::move(near));
}

// A paused thread runs its turns in any order, so each takes the newest config, as it would read the newest file.
void Stage::reload(conf::Config next, Task acknowledge) {
  config_ = std::make_shared<conf::Config>(std::move(next));
  ++reloads_under_way_;
  control_thread.run_at(world.now(), [this, acknowledge = std::move(acknowledge)] {
    world.trace("reload");
    proxy->reload(std::make_shared<conf::Config>(*config_), [this, acknowledge] {
      world.trace("reload acknowledged");
      world.count(Event::reloads);
      --reloads_under_way_;
      if (acknowledge) acknowledge();
    });
  });
}

void Stage::await(Duration patience, Duration step, const std::function<std::string_view()>& obstacle) {
  const Time deadline = world.now() + patience;
  for (std::string_view reason; !(reason = obstacle()).empty(); world.run_for(step)) {
    require(world.now() < deadline, "{}", reason);
  }
}

std::string_view Stage::missing_reply() const {
  const auto waits = [](const ModelClient& client) { return client.is_open() && client.awaited() != 0; };
  return std::ranges::any_of(clients_, waits) ? "a request got no reply" : "";
}

std::string_view Stage::missing_acknowledgement() const {
  return reloads_under_way_ != 0 ? "a reload was not acknowledged" : "";
}

void Stage::await_replies(Duration patience) {
  await(patience, 1ms, [this] { return missing_reply(); });
}

void Stage::await_reloads(Duration patience) {
  await(patience, 1ms, [this] { return missing_acknowledgement(); });
}

void Stage::await_ejection(size_t backend, Duration patience) {
  await(patience, 10ms, [&] { return proxy->has_ejected(backend) ? "" : "a dead backend was not ejected"; });
}

// One calm look is not enough: a probe that is about to fail, or a name's next lookup, may still change things.
void Stage::await_calm(Duration patience) {
  constexpr auto kCalmForAtLeast = 200ms;
  Time calm_since = world.now();
  await(patience, 50ms, [&]() -> std::string_view {
    for (const std::string_view reason : {missing_reply(), missing_acknowledgement(), proxy->unfinished_recovery(),
                                          std::string_view(world.is_disturbed() ? "a fault did not end" : "")}) {
      if (reason.empty()) continue;
      calm_since = world.now();
      return reason;
    }
    return world.now() < calm_since + kCalmForAtLeast ? "the calm did not last" : "";
  });
}

void Stage::write(ModelClient& client, const Keys& keys) {
  for (Key* const key : keys) client.store(Verb::set, *key);
  client.end_batch();
  await_replies();
}

size_t Stage::read(ModelClient& client, const Keys& keys) {
  const size_t before = client.hits();
  client.retrieve(Verb::get, keys);
  client.end_batch();
  await_replies();
  return client.hits() - before;
}

Keys Stage::add_keys(const std::string& stem, size_t count) {
  Keys keys;
  while (keys.size() < count)
    keys.push_back(&ledger.add_key(stem + std::to_string(keys.size()), keys.size() % 2 == 0 ? 0 : 1000));
  return keys;
}

// The slack is for what the workers have not yet reported to each other, and for the small read and the small message
// that every client is always allowed. The heap also has the connections themselves, and spare pieces.
void Stage::check_memory() {
  const size_t limit = config_->limits.memory;
  const size_t allowed = limit + limit / 8 + proxy->clients() * (4 << 10);
  const size_t counted = proxy->bytes_in_use();
  require(counted <= allowed, "memory: {} bytes are in use, under a limit of {}", counted, limit);
  const size_t heap = HeapCharge::bytes - heap_before_;
  peak_counted_ = std::max(peak_counted_, counted);
  peak_heap_ = std::max(peak_heap_, heap);
  require(!watches_heap_ || heap <= allowed + (192 << 10),
          "heap: the workers hold {} bytes and count {}, under a limit of {}", heap, counted, limit);
}

void Stage::finish() {
  world.trace("peak memory: {} counted, {} of heap, under a limit of {}", peak_counted_, peak_heap_,
              config_->limits.memory);
  ledger.check_misses();
  for (ModelClient& client : clients_) client.close();
  await(100ms, 1ms, [this] {
    if (proxy->clients() != 0) return "a client was never let go";
    return proxy->bytes_in_use() != 0 ? "a buffer did not come back" : "";
  });
}

}  // namespace ketamux::simulation
