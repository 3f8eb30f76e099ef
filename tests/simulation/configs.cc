#include "tests/simulation/configs.h"

#include <algorithm>

#include "ring/dialect.h"
#include "tests/simulation/words.h"

namespace ketamux::simulation {
namespace {

conf::Address named_address(size_t name) { return {host_name(name), conf::kMemcachedPort}; }

// The pools have no address in common.
conf::Address random_address(World& world, size_t pool) {
  constexpr size_t kOfFirstPool = 6;
  if (pool != 0) return {fixed_address(kOfFirstPool + world.below(kFixedServers - kOfFirstPool))};
  return world.one_in(4) ? named_address(world.below(kNames)) : conf::Address{fixed_address(world.below(kOfFirstPool))};
}

std::string random_zone(World& world) { return world.one_in(2) ? "east" : "west"; }

void choose_reads(World& world, conf::Config& config) {
  conf::Pool& pool = config.pools[0];
  if (world.one_in(2)) config.zone = random_zone(world);
  if (world.one_in(2)) pool.hedge = {!world.one_in(3), std::chrono::milliseconds(1 + world.below(10))};
  if (world.one_in(4)) pool.near_cache = {{"key1", "key2"}, std::chrono::milliseconds(1 + world.below(40)), 32 << 10};
}

void choose_ring(World& world, ring::Settings& ring) {
  ring.style = static_cast<ring::Style>(world.one_in(3) ? world.below(ring::dialects().size()) : 0);
  const ring::Dialect& dialect = dialect_of(ring.style);
  ring.distribution = dialect.methods[world.below(dialect.methods.size())];
  ring.hash = dialect.hashes.front();
}

}  // namespace

size_t server_behind(const conf::Backend& backend, const ModelResolver& resolver) {
  const std::string& host = backend.address.host;
  return backend.address.is_path() ? number_in(host.substr(1)) : resolver.server_for(name_number(host));
}

conf::Config random_config(World& world) {
  conf::Config config{.listen = {{"/proxy"}}, .threads = 1 + world.below(3), .routes = {{"", 0}}};
  conf::Pool& pool = config.pools.emplace_back();
  config.limits.journal = world.one_in(4) ? 1024 + world.below(4096) : kRoomyJournal;
  if (world.one_in(3)) config.limits.memory = (256 + world.below(512)) << 10;
  for (size_t i = 2 + world.below(4); i-- > 0;) {
    const size_t number = pool.backends.size();
    pool.backends.push_back(
        {number < kNames && world.one_in(2) ? named_address(number) : conf::Address{fixed_address(number)},
         std::to_string(world.below(1U << 30))});
    if (world.one_in(2)) pool.backends.back().zone = random_zone(world);
  }
  if (world.one_in(4))
    pool.backends.push_back({.address = {fixed_address(pool.backends.size())}, .name = "spare", .is_spare = true});
  config.dns.refresh = std::chrono::milliseconds(20 + world.below(100));
  choose_ring(world, pool.ring);
  if (world.one_in(2)) pool.ring.replicas = 2 + world.below(2);
  pool.warm_up = std::chrono::milliseconds(world.one_in(3) ? 0 : world.below(2000));
  if (world.one_in(4)) pool.move_rate = world.one_in(2) ? 0 : 16 << 10;
  pool.timeout = std::chrono::milliseconds(world.one_in(4) ? 500 : 30 + world.below(70));
  pool.health = {std::chrono::milliseconds(10 + world.below(60)), static_cast<uint32_t>(1 + world.below(4)),
                 static_cast<uint32_t>(1 + world.below(2))};
  choose_reads(world, config);
  if (world.one_in(5)) pool.on_failure = conf::OnFailure::fail;
  if (world.one_in(2)) pool.read_errors = conf::ReadErrors::error;
  return config;
}

void keep_items(World& world, conf::Pool& pool) {
  pool.move_rate = world.one_in(4) ? 0 : conf::Pool().move_rate;
  pool.warm_up = pool.move_rate != 0 ? std::chrono::milliseconds(1 + world.below(300)) : 1min;
}

void edit_pool(World& world, conf::Config& config, size_t pool) {
  std::vector<conf::Backend>& backends = config.pools[pool].backends;
  const conf::Backend other{random_address(world, pool), "name" + std::to_string(world.below(4))};
  const bool is_new_name = std::ranges::count(backends, other.name, &conf::Backend::name) == 0;
  const bool is_new_server = std::ranges::count(backends, other.address, &conf::Backend::address) == 0;
  conf::Backend& chosen = backends[world.below(backends.size())];
  if (auto& near = config.pools[pool].near_cache; near && world.one_in(3))
    near->prefixes = {world.one_in(2) ? "key1" : "key2"};
  const size_t kind = world.below(12);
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
    choose_ring(world, config.pools[pool].ring);
    config.pools[pool].on_failure = static_cast<conf::OnFailure>(world.below(2));
  } else if (kind == 9) {
    config.pools[pool].ring.replicas = 1 + world.below(3);
  } else if (kind == 10) {
    chosen.is_spare = !chosen.is_spare;
  } else {
    chosen.weight = static_cast<uint32_t>(1 + world.below(3));
  }
  if (std::ranges::all_of(backends, [](const conf::Backend& each) { return each.is_spare || each.is_drained; }))
    backends[0].is_spare = backends[0].is_drained = false;
}

void edit_routes(World& world, conf::Config& config) {
  config.routes = {{"", 0}};
  if (std::exchange(config.pools[0].mirror, std::nullopt)) return;  // a reload that did more would be refused
  if (world.one_in(5)) return config.pools.resize(1);
  if (config.pools.size() == 1) {
    conf::Pool second = config.pools[0];
    second.name = "second";
    second.backends = {{random_address(world, 1), "only"}};
    config.pools.push_back(second);
  }
  if (world.one_in(4)) {
    config.pools[0].mirror = {"second", world.one_in(2) ? 1 : 0.5};
    return;
  }
  for (const char* prefix : {"key", "key1", "key11"}) {
    if (world.one_in(2)) config.routes.insert(config.routes.begin(), {prefix, world.below(2)});
  }
}

}  // namespace ketamux::simulation
