#include "tests/simulation/stage.h"

#include "tests/simulation/configs.h"
#include "tests/simulation/heap.h"

namespace ketamux::simulation {

Stage::Stage(World& its_world, const conf::Config& first_config, size_t proxies)
    : world(its_world), config_(std::make_shared<conf::Config>(first_config)), heap_before_(HeapCharge::bytes) {
  expectations.has_several_proxies = proxies > 1;
  expectations.hides_read_errors = config_->pools[0].read_errors == conf::ReadErrors::miss;
  if (const auto& near = config_->pools[0].near_cache) ledger.allow_near_cache(near->prefixes, near->ttl);
  for (size_t i = 0; i < kServers; ++i) servers.emplace_back(world, network, holds, witness, i);
  while (machines.size() < proxies) machines.emplace_back(*this, machines.size(), config_);
}

ModelClient* Stage::add_client() {
  for (size_t i = 0; i < machines.size(); ++i) {
    Machine& machine = machines[(clients_.size() + i) % machines.size()];
    if (machine.is_open()) return &machine.add_client();
  }
  return nullptr;
}

std::pair<ModelClient&, std::unique_ptr<net::Socket>> Stage::connect_client(Thread& worker, const Machine& machine) {
  auto [near, far, is_far_closed] = network.connect(client_thread_, worker, client_path_, client_path_);
  were_let_go_.push_back(&is_far_closed);
  return {clients_.emplace_back(world, ledger, expectations, clients_.size(), machine.number, std::move(near)),
          std::move(far)};
}

ConfigPtr Stage::set_config(conf::Config next) {
  next.fleet = config_->fleet;
  return config_ = std::make_shared<conf::Config>(std::move(next));
}

void Stage::reload(conf::Config next, const Task& acknowledge) {
  set_config(std::move(next));
  for (Machine& machine : machines) machine.reload(config_, &machine == &machines.front() ? acknowledge : nullptr);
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
  const auto is_behind = [](const Machine& each) {
    return each.is_running() && (each.is_reloading() || !each.proxy->has_its_layout());
  };
  return std::ranges::any_of(machines, is_behind) ? "a reload was not acknowledged, or the fleet did not take it" : "";
}

std::string_view Stage::unfinished_recovery() const {
  for (const Machine& machine : machines) {
    const std::string_view reason =
        machine.is_running() ? machine.proxy->unfinished_recovery() : "a proxy is not running";
    if (!reason.empty()) return reason;
  }
  return {};
}

void Stage::await_start(Duration patience) {
  await(20s, 1ms, [this] {
    return std::ranges::any_of(machines, &Machine::is_being_taken_over) ? "a takeover did not end" : "";
  });
  await(patience, 1ms,
        [this] { return std::ranges::all_of(machines, &Machine::is_open) ? "" : "a proxy did not start"; });
}

void Stage::await_replies(Duration patience) {
  await(patience, 1ms, [this] { return missing_reply(); });
}

void Stage::await_reloads(Duration patience) {
  await(patience, 1ms, [this] { return missing_acknowledgement(); });
}

void Stage::await_moves() {
  if (!config_->pools[0].has_copier()) return;
  const auto is_moving = [](const Machine& machine) { return machine.proxy->is_warming_up(); };
  await(10s, 20ms, [&] { return std::ranges::any_of(machines, is_moving) ? "the copier did not end a warm-up" : ""; });
  await_calm();
  world.count(Event::whole_moves);
}

// The first meta commands cannot renew an item.
bool Stage::is_to_age() const {
  const auto is_too_old = [](const ModelServer& each) { return each.personality().has_first_meta_dialect(); };
  return world.is_one_run_in(10) && config_->pools[0].has_copier() && std::ranges::none_of(servers, is_too_old);
}

void Stage::age(const Keys& keys) {
  world.trace("ageing");
  write(*add_client(), keys);
  for (uint32_t weight = 9 + static_cast<uint32_t>(world.below(10)); weight > 4; --weight) {
    conf::Config next = config();
    next.pools[0].backends[0].weight = weight;
    reload(std::move(next));
    await_reloads(20s);
    await_moves();
  }
}

void Stage::await_ejection(size_t backend, Duration patience) {
  await(patience, 10ms,
        [&] { return machines.front().proxy->has_ejected(backend) ? "" : "a dead backend was not ejected"; });
}

// One calm look is not enough: a probe that is about to fail, or a name's next lookup, may still change things.
void Stage::await_calm(Duration patience) {
  constexpr auto kCalmForAtLeast = 200ms;
  // A doubt whose connection had to be dropped ends only by time.
  const auto has_doubts = [](const Machine& machine) { return machine.is_running() && machine.proxy->has_doubts(); };
  await(70s, 50ms, [&] {
    return std::ranges::any_of(machines, has_doubts) || world.is_disturbed() ? "a doubt or a fault did not end" : "";
  });
  Time calm_since = world.now();
  await(patience, 50ms, [&]() -> std::string_view {
    for (const std::string_view reason : {missing_reply(), missing_acknowledgement(), unfinished_recovery(),
                                          std::string_view(world.is_disturbed() ? "a fault did not end" : "")}) {
      if (reason.empty()) continue;
      calm_since = world.now();
      return reason;
    }
    return world.now() < calm_since + kCalmForAtLeast ? "the calm did not last" : "";
  });
  witness.check_copies();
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
  while (keys.size() < count) keys.push_back(&ledger.add_key(stem + std::to_string(keys.size())));
  return keys;
}

// The slack is for what the workers have not yet reported to each other, and for the small read and the small message
// that every client is always allowed. The heap also has the connections themselves, and spare pieces.
void Stage::check_memory(const ProxyUnderTest& proxy) {
  const size_t limit = config_->limits.memory;
  const size_t allowed = limit + limit / 8 + proxy.clients() * (4 << 10);
  const size_t counted = proxy.bytes_in_use();
  require(counted <= allowed, "memory: {} bytes are in use, under a limit of {}", counted, limit);
  const size_t heap = HeapCharge::bytes - heap_before_;
  peak_counted_ = std::max(peak_counted_, counted);
  peak_heap_ = std::max(peak_heap_, heap);
  require(!watches_heap_ || heap <= allowed + (192 << 10),
          "heap: the workers hold {} bytes and count {}, under a limit of {}", heap, counted, limit);
}

void Stage::audit_outage(size_t server, const Keys& keys) {
  const auto has_unreliable_cas = [this](const conf::Backend& backend) {
    const Personality& its = servers[server_behind(backend, resolver)].personality();
    return !its.has_cas || its.is_proxy || its.renumbers_at_any_time();
  };
  const auto has_such = [&](const conf::Pool& pool) { return std::ranges::any_of(pool.backends, has_unreliable_cas); };
  if (config_->limits.journal < kRoomyJournal || std::ranges::any_of(config_->pools, has_such)) return;
  const ProxyUnderTest& proxy = *machines.front().proxy;
  const uint64_t forgotten = proxy.forgotten_up_to();
  write(machines.front().add_client(), keys);
  const conf::Pool& pool = config_->pools[0];
  const Duration length = (pool.health.failures + 2) * pool.health.interval;
  servers[server].go_away(length);
  world.disturb_until(world.now() + length);
  await_calm(20s);
  world.run_for(pool.warm_up);
  await_calm(20s);
  const size_t hits = read(machines.back().add_client(), keys);
  require(hits == keys.size() || proxy.forgotten_up_to() != forgotten, "an outage with no writes lost items");
}

void Stage::finish() {
  world.trace("peak memory: {} counted, {} of heap, under a limit of {}", peak_counted_, peak_heap_,
              config_->limits.memory);
  witness.look();
  ledger.check();
  for (ModelClient& client : clients_) client.close();
  await(100ms, 1ms, [this] {
    for (const Machine& machine : machines) {
      if (machine.proxy->clients() != 0) return "a client was never let go";
      if (machine.proxy->bytes_in_use() != 0) return "a buffer did not come back";
    }
    return "";
  });
}

}  // namespace ketamux::simulation
