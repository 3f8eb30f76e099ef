#include "tests/simulation/races.h"

#include "tests/simulation/stage.h"

namespace ketamux::simulation {
namespace {

conf::Pool pool_on(std::initializer_list<size_t> servers, size_t replicas = 1) {
  conf::Pool pool{.health = {20ms, 2, 1}};
  for (const size_t server : servers) pool.backends.push_back({{fixed_address(server)}, std::to_string(server)});
  pool.ring.replicas = replicas;
  return pool;
}

// With a second pool, the keys go there.
conf::Config config_of(conf::Pool pool, std::optional<conf::Pool> second = std::nullopt) {
  conf::Config config{.listen = {{"/proxy"}}, .threads = 2, .dns = {.refresh = 20ms}, .routes = {{"", 0}}};
  config.pools.push_back(std::move(pool));
  if (!second) return config;
  second->name = "second";
  config.pools.push_back(std::move(*second));
  config.routes.insert(config.routes.begin(), {"key", 1});
  return config;
}

// A stage with a client on each of two workers, and one key that is stored.
class Scene : public Stage {
 public:
  Scene(World& its_world, const conf::Config& first_config, const Personality& personality = {})
      : Stage(its_world, first_config) {
    for (ModelServer& server : servers) server.start(personality);
    world.run_for(50ms);
    first = &add_client();
    second = &add_client();
    write(*first, {&key});
  }

  void change_to(conf::Config next) {
    reload(std::move(next));
    await_reloads();
  }

  // Gives the command time to get as far as it can, though not enough to time out.
  void send(ModelClient* client, Verb verb) {
    if (verb == Verb::flush_all) {
      client->flush_all();
    } else if (verb == Verb::get) {
      client->retrieve(verb, {&key});
    } else {
      verb == Verb::set ? client->store(verb, key) : client->command(verb, key);
    }
    client->end_batch();
    world.run_for(30ms);
  }

  // The first client's command is held at the take's moment, if it has that many.
  void send_and_hold(Verb verb, Take take) {
    hold.arm(verb == Verb::flush_all ? "flush_all" : key.name, take.moment);
    send(first, verb);
    hold.disarm();
  }

  // A reload may rightly wait for what is held.
  void begin_change_to(conf::Config next) {
    reload(std::move(next));
    world.run_for(150ms);
  }

  void release_and_read() {
    hold.release();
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

  Key& key = ledger.add_key("key", 0);
  ModelClient* first;
  ModelClient* second;
};

// A write that waited must not land in a pool that its key has left, where it could pass for new when the key returns.
void routes_change_while_a_write_waits(World& world, Take take) {
  const conf::Pool replicated = pool_on({0, 1}, 2);
  Scene scene(world, config_of(replicated));
  scene.send_and_hold(take.chooses(0) ? Verb::incr : Verb::set, take);
  scene.send(scene.second, Verb::set);
  scene.begin_change_to(config_of(replicated, pool_on({2})));

  // The way back waits for a new server that is slow, so the key's old pool has its floors long before it has the key.
  conf::Config back = config_of(replicated, pool_on({2, 3}));
  back.routes = {{"", 0}};
  if (take.chooses(2)) scene.servers[3].freeze(400ms);
  scene.begin_change_to(back);
  scene.hold.release();
  scene.await_replies();
  scene.send(scene.second, take.chooses(1) ? Verb::del : Verb::set);
  scene.release_and_read();
  scene.read_at_each_and_finish({0, 1});
}

// A copy that was planned for one ring must not land after a write that went by the next.
void ring_changes_in_mid_copy(World& world, Take take) {
  const conf::Config second_ring = config_of(take.chooses(4) ? pool_on({0, 1}, 2) : pool_on({1}));
  Scene scene(world, config_of(pool_on({0})));
  scene.change_to(second_ring);
  scene.send_and_hold(take.chooses(0) ? Verb::incr : Verb::get, take);
  scene.begin_change_to(config_of(take.chooses(1) ? pool_on({0}) : pool_on({2})));
  scene.send(scene.second, take.chooses(2) ? Verb::del : Verb::set);
  if (take.chooses(3)) scene.release_and_read();
  scene.begin_change_to(second_ring);
  scene.release_and_read();
  scene.finish();
}

// Whatever becomes of a copy that the next ring cuts short, the item must survive it.
void item_outlives_a_copy_cut_short(World& world, Take take) {
  const std::array next{pool_on({0}), pool_on({2}), pool_on({0, 1}, 2), pool_on({1, 2}, 2)};
  Scene scene(world, config_of(pool_on({0})));
  scene.ledger.be_strict();
  scene.write(*scene.first, {&scene.key});
  scene.change_to(config_of(take.chooses(2) ? pool_on({1, 3}, 2) : pool_on({1})));
  if (take.chooses(4)) scene.change_to(config_of(pool_on({0})));  // the source is then the target too
  scene.send_and_hold(take.chooses(3) ? Verb::incr : Verb::get, take);
  scene.reload(config_of(next[take.variant % next.size()]));
  world.run_for(30ms);
  scene.send(scene.second, Verb::get);
  scene.release_and_read();
  scene.change_to(config_of(pool_on({1})));
  scene.read_twice();
  scene.finish();
}

// Writes pause while a new ring is taken up. They must go on when the pool ends meanwhile.
void pool_is_removed_in_a_hand_over(World& world, Take take) {
  Scene scene(world, config_of(pool_on({0}), pool_on({1, 2}, take.chooses(0) ? 2 : 1)));
  scene.send_and_hold(Verb::set, {take.moment % 2, 0});
  if (take.chooses(2)) scene.worker_threads[0].pause(20ms);
  scene.reload(config_of(pool_on({0}), pool_on({3})));
  world.run_for(take.moment / 2 * 4ms);
  for (ModelClient* const client : {scene.first, scene.second}) {
    client->command(Verb::incr, scene.key);
    client->store(Verb::set, scene.key);
    client->end_batch();
  }
  world.run_for(1ms);
  scene.begin_change_to(config_of(pool_on({0})));
  if (take.chooses(1)) scene.await_replies();  // the held write times out
  scene.release_and_read();
  scene.finish();
}

// Whoever hears that a reload is done may stop the servers that it removed.
void reload_is_queued_behind_another(World& world, Take take) {
  const auto config_on = [&](size_t server) {
    conf::Pool pool = pool_on({server});
    if (take.chooses(0)) pool.warm_up = {};
    return take.chooses(1) ? config_of(pool_on({7}), pool) : config_of(pool);
  };
  Scene scene(world, config_on(0));
  const Keys later = scene.add_keys("key-after", 2);
  scene.send_and_hold(Verb::set, {0, 0});
  if (take.chooses(2)) scene.worker_threads[1].pause(60ms);
  scene.reload(config_on(1));
  world.run_for(100us * (1 << take.moment) / 16);
  scene.reload(config_on(2), [&] {
    scene.first->store(Verb::set, *later[0]);
    scene.first->end_batch();
    scene.second->store(Verb::set, *later[1]);
    scene.second->end_batch();
  });
  world.run_for(300ms);
  scene.release_and_read();
  for (const Key* key : later) {
    require(scene.servers[2].items().find(key->name) != nullptr, "a reload was acknowledged before it held");
  }
  scene.finish();
}

// The first server missed the writes that went to the second, however briefly the third was in between.
void name_goes_a_b_c_a(World& world, Take take) {
  conf::Pool pool = pool_on({0});
  pool.backends[0].address = {host_name(0), conf::kMemcachedPort};
  if (take.chooses(0)) pool.warm_up = {};
  if (take.chooses(2)) pool.health.interval = 1s;
  Scene scene(world, config_of(pool));
  scene.write(*scene.first, Keys(50, &scene.key));  // so that A's CAS is above any floor that is read at C
  scene.resolver.point(0, 1);
  world.run_for(100ms);
  scene.await_calm();
  scene.write(*scene.first, {&scene.key});
  scene.servers[server_of_name(0, 2)].freeze(take.chooses(1) ? 2s : 100ms);
  scene.resolver.point(0, 2);
  world.run_for(20ms * (1 + take.moment));
  scene.resolver.point(0, 0);
  world.run_for(60ms);
  scene.read_twice();
  scene.await_calm();
  world.run_for(2s);
  scene.read_twice();
  scene.finish();
}

// A write to a server times out, and lands after a newer one. In between, the server has got a successor at the same
// endpoint: here by a rename of its pool, but a name that leads elsewhere for a moment does the same.
void late_write_meets_a_successor(World& world, Take take) {
  conf::Pool pool = pool_on({0});
  pool.timeout = 100ms;
  Scene scene(world, config_of(pool));
  scene.send_and_hold(take.chooses(0) ? Verb::set : Verb::incr, {0, 0});
  world.run_for(8ms * take.moment);
  pool.name = "renamed";
  scene.change_to(config_of(pool));
  world.run_for(200ms);
  scene.send(scene.second, Verb::set);
  scene.release_and_read();
  scene.await_calm();
  scene.read_twice();
  scene.finish();
}

// An increment that went to a key's only place is held up there, while the key gains a place and a new value.
void late_increment_meets_a_new_place(World& world, Take take) {
  Scene scene(world, config_of(pool_on({0})));
  scene.send_and_hold(Verb::incr, {0, 0});
  scene.begin_change_to(config_of(take.chooses(0) ? pool_on({0, 1}, 2) : pool_on({1})));
  world.run_for(10ms * take.moment);
  scene.send(scene.second, Verb::set);
  scene.release_and_read();
  scene.read_at_each_and_finish({0, 1});
}

// The stand-in gives what is left of the first outage a new CAS, and tells of that only when the move is over.
void slab_moves_in_a_second_outage(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1});
  if (take.chooses(0)) pool.warm_up = {};
  Scene scene(world, config_of(pool), {.release = 18, .moves_slabs = true});
  const Keys keys = scene.add_keys("key", 20);
  scene.servers[0].go_away(1h);
  scene.await_ejection(0);
  world.run_for(50ms);
  scene.write(*scene.first, keys);
  scene.servers[0].come_back();
  scene.await_calm();
  scene.write(*scene.first, keys);

  scene.servers[0].go_away(1h);
  world.after(10ms * take.moment, [&] { scene.servers[1].move_slab(take.chooses(1) ? 100ms : 1ms, 1); });
  for (int round = 0; round < 30; ++round) {
    scene.read(round % 2 == 0 ? *scene.first : *scene.second, keys);
    world.run_for(10ms);
  }
  scene.servers[0].come_back();
  scene.await_calm();
  scene.read(*scene.first, keys);
  scene.finish();
}

// A delete passes the old owner, the key moves back and is copied there from the new one, and the delete passes that.
void key_moves_back_during_a_delete(World& world, Take take) {
  Scene scene(world, config_of(pool_on({0})));
  scene.change_to(config_of(pool_on({1})));
  if (take.chooses(0)) scene.read_twice();
  if (take.chooses(1)) scene.write(*scene.first, {&scene.key});
  scene.send_and_hold(Verb::del, take);
  scene.begin_change_to(config_of(pool_on({0})));
  scene.send(scene.second, Verb::get);
  scene.release_and_read();
  scene.finish();
}

// A write passes one of a key's two places, a read copies the old value there from the other, and the write passes the
// other. The places are replicas, or an old and a new owner. Either of the two commands is held while the other runs.
template <Verb write>
void write_crosses_a_copy(World& world, Take take) {
  const bool is_warm_up = take.chooses(0);
  Scene scene(world, config_of(is_warm_up ? pool_on({0}) : pool_on({0, 1}, 2)));
  if (is_warm_up) scene.change_to(config_of(pool_on({1})));
  const auto evict = [&] { scene.servers[take.chooses(1) ? 1 : 0].items().erase(scene.key.name); };
  if (take.chooses(2)) {
    evict();
    scene.send_and_hold(Verb::get, take);
    scene.send(scene.second, write);
    if (take.chooses(3)) evict();
  } else {
    scene.send_and_hold(write, take);
    if (take.chooses(3)) evict();
    scene.send(scene.second, Verb::get);
  }
  scene.release_and_read();
  scene.read_at_each_and_finish({0, 1});
}

}  // namespace

std::span<const Race> races() {
  static constexpr auto kRaces = std::to_array<Race>({
      {"routes-change-while-a-write-waits", 3, routes_change_while_a_write_waits},
      {"ring-changes-in-mid-copy", 5, ring_changes_in_mid_copy},
      {"item-outlives-a-copy-cut-short", 5, item_outlives_a_copy_cut_short},
      {"pool-is-removed-in-a-hand-over", 3, pool_is_removed_in_a_hand_over},
      {"reload-is-queued-behind-another", 3, reload_is_queued_behind_another},
      {"name-goes-a-b-c-a", 3, name_goes_a_b_c_a},
      {"late-write-meets-a-successor", 1, late_write_meets_a_successor},
      {"late-increment-meets-a-new-place", 1, late_increment_meets_a_new_place},
      {"slab-moves-in-a-second-outage", 2, slab_moves_in_a_second_outage},
      {"key-moves-back-during-a-delete", 2, key_moves_back_during_a_delete},
      {"delete-crosses-a-copy", 4, write_crosses_a_copy<Verb::del>},
      {"flush-crosses-a-copy", 4, write_crosses_a_copy<Verb::flush_all>},
      {"set-crosses-a-copy", 4, write_crosses_a_copy<Verb::set>},
  });
  return kRaces;
}

}  // namespace ketamux::simulation
