// What the scripts of races.h are written with.
#pragma once

#include "tests/simulation/races.h"
#include "tests/simulation/stage.h"

namespace ketamux::simulation {

inline conf::Pool pool_on(std::initializer_list<size_t> servers, size_t replicas = 1) {
  conf::Pool pool{.health = {20ms, 2, 1}, .move_rate = 0};  // so that what a script holds is its own command
  for (const size_t server : servers) pool.backends.push_back({{fixed_address(server)}, std::to_string(server)});
  pool.ring.replicas = replicas;
  return pool;
}

// A command that is held soon times out there, and yet no server is ejected.
inline conf::Pool short_timeout_pool_on(std::initializer_list<size_t> servers, size_t replicas = 1) {
  conf::Pool pool = pool_on(servers, replicas);
  pool.timeout = 100ms;
  pool.health.failures = 100;
  return pool;
}

// With a second pool, the keys go there.
inline conf::Config config_of(conf::Pool pool, std::optional<conf::Pool> second = std::nullopt) {
  conf::Config config{.listen = {{"/proxy"}}, .threads = 2, .dns = {.refresh = 20ms}, .routes = {{"", 0}}};
  config.pools.push_back(std::move(pool));
  if (!second) return config;
  second->name = "second";
  config.pools.push_back(std::move(*second));
  config.routes.insert(config.routes.begin(), {"key", 1});
  return config;
}

inline conf::Config for_take(conf::Config config, Take take) {
  if (take.members > 1 && !take.are_peers) config.fleet = {.lease = 1s};
  return config;
}

// A stage with one key that is stored, and two clients: on two workers, or on the last two members of a fleet.
class Scene : public Stage {
 public:
  Scene(World& its_world, Take take, const conf::Config& first_config, const Personality& personality = {})
      : Stage(its_world, for_take(first_config, take), take.members) {
    for (ModelServer& server : servers) server.start(personality);
    world.run_for(50ms);
    await_start();
    first = &first_machine.add_client();
    second = &machines.back().add_client();
    write(*first, {&key});
  }

  void change_to(conf::Config next) {
    reload(std::move(next));
    await_reloads();
  }

  // Of a lone proxy, with its state.
  void restart() {
    first_machine.stop([this] { first_machine.start(); });
    world.run_for(300ms);
    first = &first_machine.add_client();
    second = &first_machine.add_client();
  }

  // A command that has `word` in its line, at any server, is held at its next moment once so many have passed.
  void hold(std::string word, size_t moments) {
    holds.emplace_back([word = std::move(word), moments](const Moment& moment) mutable {
      return moment.has_word(word) && moments-- == 0;
    });
  }
  // The same, for the first moment of that machine's commands at that server for which `test` holds.
  Hold& hold_at(size_t server, const Machine& machine, Hold::Test test) {
    return holds.emplace_back([&path = machine.paths_to_servers[server], test = std::move(test)](const Moment& moment) {
      return &moment.own_path == &path && test(moment);
    });
  }
  Hold& hold_at(size_t server, const Machine& machine, std::string_view word) {
    return hold_at(server, machine, [word](const Moment& moment) { return moment.has_word(word); });
  }
  void disarm() { std::ranges::for_each(holds, &Hold::disarm); }
  void release() { std::ranges::for_each(holds, &Hold::release); }

  // Requests may still fail.
  void rule_out_losses() { ledger.be_strict(24h); }

  // Gives the command time to get as far as it can, though not enough to time out.
  void send(ModelClient* client, Verb verb, const Details& details = {}) {
    client->send(verb, key, details);
    client->end_batch();
    world.run_for(30ms);
  }

  // The first client's command is held at the take's moment, if it has that many.
  void send_and_hold(Verb verb, Take take, const Details& details = {}) {
    hold(verb == Verb::flush_all ? "flush_all" : key.name, take.moment);
    send(first, verb, details);
    disarm();
  }

  // A reload may rightly wait for what is held.
  void begin_change_to(conf::Config next) {
    reload(std::move(next));
    world.run_for(150ms);
  }

  void release_and_read() {
    release();
    await_replies();
    await_reloads();
    read_twice();
  }

  // The first read may itself bring an old value back.
  void read_twice() {
    read(*second, {&key});
    read(*first, {&key});
  }

  // What any of its servers holds then comes to light.
  void read_at_each_and_finish(std::initializer_list<size_t> replicas) {
    for (const size_t server : replicas) {
      servers[server].go_away(100ms);
      read_twice();
      world.run_for(100ms);
      await_calm();
    }
    finish();
  }

  Key& key = ledger.add_key("key");
  Machine& first_machine = machines[machines.size() - std::min<size_t>(machines.size(), 2)];
  ModelClient* first;
  ModelClient* second;
};

}  // namespace ketamux::simulation
