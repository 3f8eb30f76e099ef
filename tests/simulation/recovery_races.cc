#include "tests/simulation/recovery_races.h"

#include "proxy/protocol/own_keys.h"
#include "tests/simulation/scene.h"

namespace ketamux::simulation {
namespace {

// Of two servers. Tells which is the key's primary.
size_t add_follower_with_no_floor(Scene& scene, conf::Pool pool) {
  scene.write(*scene.first, scene.add_keys("other", 20));
  const size_t primary = scene.witness.primary_of(scene.key);
  const Hold& floor = scene.hold_at(1 - primary, scene.first_machine, "ketamux:floor");
  pool.ring.replicas = 2;
  scene.reload(config_of(pool));
  scene.await(1s, 1ms, [&] { return floor.is_holding() ? "" : "no floor was laid"; });
  scene.world.run_for(30ms);
  return primary;
}

}  // namespace

// Its counter starts again below the floor, but its new items are no leftovers. Either a fleet's view stands still
// meanwhile, or the floor ends while a write that began under it is still connecting.
void server_under_a_floor_restarts(World& world, Take take) {
  conf::Pool next = pool_on({1});
  next.warm_up = {};
  Scene scene(world, take, config_of(pool_on({0})));
  for (int i = 0; i < 100; ++i) scene.servers[1].items().put("other", {"1"});
  scene.change_to(config_of(next));
  world.run_for(100ms);
  if (!take.chooses(0)) scene.store.go_down(600ms);
  scene.servers[1].start({});
  world.count(Event::restarts);
  world.run_for(1ms * take.moment);
  scene.rule_out_losses();
  if (take.chooses(0)) {
    scene.hold_at(1, scene.machines.back(), "version");
    scene.send(scene.second, Verb::add);
    scene.send(scene.first, Verb::add);
    scene.release();
  }
  for (int round = 0; round < 8; ++round) scene.send(round % 2 == 0 ? scene.first : scene.second, Verb::add);
  scene.await_calm();
  scene.finish();
}

// The proxy's own delete of a journalled key times out. It must not land later, on a lock that has been taken since.
void late_delete_meets_a_lock(World& world, Take take) {
  conf::Pool pool = pool_on({0});
  pool.timeout = 50ms;
  if (take.chooses(0)) pool.health.failures = 100;  // so that a worker deletes it, and not the control thread
  Scene scene(world, take, config_of(pool));
  scene.servers[0].go_away(150ms);
  world.run_for(80ms);
  scene.send(scene.first, Verb::set);
  scene.hold("delete", 0);
  if (take.chooses(1)) {  // the process ends before the delete has timed out
    scene.await(1s, 1ms, [&] { return scene.holds.back().is_holding() ? "" : "nothing was deleted"; });
    scene.restart();
  }
  world.run_for(300ms + 40ms * take.moment);
  scene.send(scene.second, Verb::add);
  const bool is_taken = scene.key.writes.back()->result == Result::done;
  scene.release();
  scene.await_calm();
  require(!is_taken || scene.servers[0].items().find(scene.key.name) != nullptr, "a late delete freed a lock");
  scene.finish();
}

// A client's first gets is left behind a bulky reply, and held there. Its second must not find an older value.
void token_reads_take_two_lanes(World& world, Take take) {
  conf::Config config = config_of(pool_on({0}));
  config.threads = 1;
  Scene scene(world, take, config);
  Key& bulky = scene.ledger.add_key("bulky");
  scene.second->store(Verb::set, bulky, {.padding = 300'000});
  scene.write(*scene.second, {&scene.key});
  scene.first->retrieve(Verb::get, {&bulky});
  scene.send_and_hold(Verb::gets, take);
  scene.send(scene.first, Verb::gets);
  scene.send(scene.second, Verb::set);
  scene.release_and_read();
  scene.finish();
}

// Its replica has missed a write, and is back only once the key has left the pool. A copy could pass for new later.
void key_leaves_before_its_repair(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  pool.health.failures = 100;
  Scene scene(world, take, config_of(pool));
  ModelServer& absent = scene.servers[take.chooses(0) ? 1 : 0];
  absent.go_away(1h);
  scene.send(scene.first, Verb::set);
  world.count(Event::holds);
  scene.change_to(config_of(pool, pool_on({2})));
  absent.come_back();
  scene.await_calm();
  require(absent.items().find(scene.key.name) == nullptr, "a key was copied in a pool that it has left");
  scene.finish();
}

// A returned replica falls silent as the copier looks whether it has the item. It has, and soon the only one.
void copier_meets_a_silent_follower(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  pool.move_rate = conf::Pool().move_rate;
  pool.timeout = 50ms;
  pool.health.failures = 6;
  Scene scene(world, take, config_of(pool));
  scene.servers[1].go_away(1h);
  scene.await_ejection(1);
  const Hold& look = scene.hold_at(1, scene.first_machine, scene.key.name);
  scene.servers[1].come_back();
  scene.await(1s, 1ms, [&] { return look.is_holding() ? "" : "the copier did not look"; });
  scene.servers[1].freeze(600ms);
  scene.await_ejection(1);
  scene.servers[0].start({});
  scene.release();
  scene.await_calm();
  require(scene.read(*scene.first, {&scene.key}) == 1, "a replica lost an item that nobody has changed");
  scene.finish();
}

// A member has a write of the key in doubt. Its delete must still tell that it found what another has stored since.
void delete_meets_a_doubt(World& world, Take take) {
  conf::Pool next = pool_on({1});
  next.warm_up = {};
  next.timeout = 50ms;
  Scene scene(world, take, config_of(pool_on({0})));
  scene.servers[1].items().put("other", {"1"});  // so that it gets a floor
  scene.change_to(config_of(next));
  world.run_for(100ms);
  scene.send_and_hold(Verb::touch, take);
  scene.await_replies();
  scene.send(scene.second, Verb::set);
  scene.send(scene.first, Verb::del);
  require(scene.key.writes.back()->result != Result::absent, "a delete took an item for absent");
  scene.release_and_read();
  scene.await_calm();
  scene.finish();
}

// In a fleet, a slab move renumbers an item that only its writer has noted. If another member misses it, the writer
// must not find it. A lone proxy's successor must still know that an item from after the move is good.
void slab_moves_under_a_floor(World& world, Take take) {
  conf::Pool next = pool_on({1});
  next.warm_up = {};
  next.read_errors = conf::ReadErrors::error;
  Scene scene(world, take, config_of(pool_on({0})), {.release = 18, .moves_slabs = true});
  scene.expectations.hides_read_errors = false;
  scene.servers[1].items().put("other", {"1"});  // so that it gets a floor
  scene.change_to(config_of(next));
  world.run_for(100ms);
  scene.write(*scene.first, {&scene.key});
  world.run_for(100ms);
  if (take.members == 1) scene.servers[1].items().evict(scene.key.name);
  scene.servers[1].move_slab(1ms, 1);
  world.run_for(500ms);
  if (take.members == 1) {
    scene.write(*scene.first, {&scene.key});
    world.run_for(100ms);
    scene.restart();
    require(scene.read(*scene.first, {&scene.key}) == 1, "a restart cost an item that no slab move had touched");
  }
  for (ModelClient* const client : {scene.second, scene.first}) scene.send(client, Verb::gets);
  scene.finish();
}

// A lock was taken at the acting primary. The first place must not take over again while it has no room for the lock.
void first_place_is_full(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  pool.health.failures = 100;
  Scene scene(world, take, config_of(pool), {.evicts = false});
  ModelServer& first_place = scene.servers[scene.witness.primary_of(scene.key)];
  scene.send(scene.first, Verb::del);
  first_place.go_away(60ms);
  first_place.items().run_full(world.now() + 400ms, take.chooses(0) ? 1000 : 40);
  world.count(Event::holds);
  scene.send(scene.first, Verb::add, {.padding = 100});
  world.run_for(200ms);
  scene.send(scene.second, Verb::add);
  require(scene.key.writes.back()->result == Result::present, "a lock was lost to a full server");
  world.run_for(300ms);
  scene.await_calm();
  scene.finish();
}

// The first write runs at the key's returned home. The second claims the home, finds that the stand-in has restarted,
// and then runs at the home too, where it must not take its own placeholder for an item.
void stand_in_restarts_between_two_writes(World& world, Take take) {
  Scene scene(world, take, config_of(pool_on({0, 1})));
  const size_t home = scene.witness.primary_of(scene.key);
  scene.send(scene.first, Verb::del);
  scene.servers[home].go_away(200ms);
  world.run_for(500ms);
  scene.first->send(Verb::append, scene.key);
  scene.send_and_hold(take.chooses(0) ? Verb::md : Verb::del, take);
  scene.servers[1 - home].go_away({});
  scene.servers[1 - home].start({});
  world.run_for(1ms);
  scene.release_and_read();
  scene.await_calm();
  scene.finish();
}

// A member's claim is held up until its follower is the primary, and lands there between a look and the commands.
void claim_lands_at_a_new_primary(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  pool.timeout = 60ms;
  Scene scene(world, take, config_of(pool));
  const size_t follower = 1 - scene.witness.primary_of(scene.key);
  scene.send(scene.first, Verb::del);
  Hold& claim = scene.hold_at(follower, scene.first_machine, "add");
  scene.send(scene.first, Verb::add);
  pool.backends = {pool.backends[follower], {{fixed_address(2)}, "2"}};
  pool.warm_up = {};
  scene.change_to(config_of(pool));
  world.run_for(100ms);
  scene.hold_at(follower, scene.machines.back(), "incr");
  for (const Verb verb : {Verb::append, Verb::incr}) scene.second->send(verb, scene.key);  // the rest share a batch
  scene.send(scene.second, Verb::touch, {.lifetime = 100});
  claim.release();
  world.run_for(1ms);
  scene.release_and_read();
  scene.await_calm();
  scene.finish();
}

// A lone proxy's claim has timed out, and lands at the new primary between a delete's look and the delete.
void claim_lands_before_a_delete(World& world, Take take) {
  const conf::Pool pool = short_timeout_pool_on({0, 1}, 2);  // a new ring would make the key stale
  Scene scene(world, take, config_of(pool_on({0})));
  scene.send(scene.first, Verb::del);
  scene.change_to(config_of(pool));
  Hold& claim = scene.hold_at(1, scene.first_machine, "add");
  scene.servers[0].freeze(1s);
  scene.send(scene.first, Verb::add);
  scene.await_replies();
  scene.hold_at(1, scene.first_machine, [&](const Moment& moment) {
    return moment.has_word(scene.key.name) && (moment.has_word("delete") || moment.has_word("md"));
  });
  scene.send(scene.second, take.chooses(0) ? Verb::md : Verb::del);
  world.run_for(pool.timeout);
  claim.release();
  world.run_for(1ms);
  scene.release_and_read();
  scene.await_calm();
  scene.finish();
}

// The oldest rings are forgotten one by one while a server is out. It must keep the items that are newer than those.
void rings_are_folded_in_an_outage(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1});
  pool.warm_up = {};
  Scene scene(world, take, config_of(pool));
  const auto add_rings = [&](size_t count) {
    for (size_t i = 0; i < count; ++i) {
      ++pool.backends[0].weight;  // so it loses no key
      scene.change_to(config_of(pool));
      world.run_for(300ms);
    }
  };
  add_rings(12);
  Keys keys = scene.add_keys("key", 10);
  scene.write(*scene.first, keys);
  std::erase_if(keys, [&](const Key* key) { return scene.witness.primary_of(*key) != 0; });
  scene.servers[0].go_away(1h);
  scene.await_ejection(0);
  add_rings(take.moment);
  scene.servers[0].come_back();
  scene.await_calm();
  require(!keys.empty() && scene.read(*scene.second, keys) == keys.size(), "a server lost items in its outage");
  scene.first_machine.proxy->report_to(world);
  scene.finish();
}

// The past is full, and one or several warm-ups end. A server with no CAS would lose its newest items to a fold.
void warm_ups_end_over_a_full_past(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1});
  pool.warm_up = 1s;
  for (conf::Backend& backend : pool.backends) backend.weight = 10;
  Scene scene(world, take, config_of(pool), {.has_cas = take.chooses(0)});
  const Keys keys = scene.add_keys("other", 20);
  for (size_t round = 0; round < 14; ++round) {
    for (size_t overlapping = 0; overlapping <= take.moment; ++overlapping) {
      ++pool.backends[0].weight;
      scene.change_to(config_of(pool));
      world.run_for(150ms);
    }
    const uint64_t forgotten = scene.first_machine.proxy->forgotten_up_to();
    scene.write(*scene.first, keys);
    world.run_for(pool.warm_up + 200ms);
    require(scene.read(*scene.second, keys) == keys.size(), "the end of a warm-up hid new items");
    require(scene.first_machine.proxy->forgotten_up_to() == forgotten, "the end of a warm-up hid old items");
  }
  require(scene.first_machine.proxy->forgotten_up_to() != 0, "the past never filled up");
  scene.first_machine.proxy->report_to(world);
  scene.finish();
}

// A flush whose client has left waits for a frozen server, which need not hold the key. Its second round comes after a
// set. The flush was still under way, so that item may go, but it must go from both replicas.
void flush_outlasts_its_client(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1, 2}, 2);
  pool.timeout = 200ms;
  Scene scene(world, take, config_of(pool));
  ModelClient& leaver = scene.first_machine.add_client();
  scene.servers[take.moment].freeze(1s);
  scene.send(&leaver, Verb::flush_all);
  leaver.leave();
  world.run_for(80ms);
  scene.send(scene.second, Verb::set);
  scene.await_ejection(take.moment);
  scene.send(scene.second, Verb::replace);
  scene.await_calm();
  scene.first_machine.proxy->report_to(world);
  scene.read_at_each_and_finish({0, 1, 2});
}

// An add that has timed out lands after its server's flush, while the flush still waits for another server.
void late_add_lands_in_a_flush(World& world, Take take) {
  const conf::Pool pool = short_timeout_pool_on({0, 1});
  Scene scene(world, take, config_of(pool));
  scene.send(scene.first, Verb::del);
  scene.send_and_hold(Verb::add, take);
  scene.await_replies();
  scene.holds.emplace_back([other = 1 - scene.witness.primary_of(scene.key)](const Moment& moment) {
    return moment.server == other && moment.has_word("flush_all");
  });
  scene.send(scene.second, Verb::flush_all);
  scene.holds.front().release();
  world.run_for(10ms);
  scene.release_and_read();
  scene.finish();
}

// With no CAS, the delete of a placeholder at a new primary must not remove another member's set.
void placeholder_has_no_cas(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  pool.timeout = 100ms;
  Scene scene(world, take, config_of(pool), {.has_cas = false});
  const size_t primary = scene.witness.primary_of(scene.key);
  scene.send(scene.first, Verb::del);
  scene.servers[primary].freeze(3s);
  scene.send(scene.first, Verb::add);
  scene.await_replies();
  scene.await_ejection(primary);
  world.run_for(100ms);
  scene.hold("delete", 0);
  scene.send(scene.first, Verb::incr);
  scene.send(scene.second, Verb::set);
  scene.release();
  scene.await_replies();
  world.count(Event::holds);
  require(scene.read(*scene.second, {&scene.key}) == 1, "a set was taken for a placeholder");
  scene.await_calm();
  scene.finish();
}

// A delete of a key in doubt clears it first. The set in doubt lands between the two, after a confirmed delete.
void late_set_lands_within_a_delete(World& world, Take take) {
  const conf::Pool pool = short_timeout_pool_on({0});
  Scene scene(world, take, config_of(pool));
  Hold& late_set = scene.hold_at(0, scene.first_machine, scene.key.name);
  scene.send(scene.first, Verb::set);
  scene.await_replies();
  scene.send(scene.first, Verb::del);
  scene.send_and_hold(take.chooses(0) ? Verb::md : Verb::del, take);
  late_set.release();
  world.run_for(1ms);
  scene.release_and_read();
  scene.finish();
}

// A set is in doubt, and a later write has run. The proxy crashes, perhaps before its control thread has posted that.
void late_set_follows_a_crash(World& world, Take take) {
  const conf::Pool pool = short_timeout_pool_on({0});
  Scene scene(world, take, config_of(pool));
  Machine& machine = scene.first_machine;
  scene.hold_at(0, machine, scene.key.name);
  scene.send(scene.first, Verb::set);
  machine.control().pause(80ms + 20ms * take.moment);
  scene.await_replies();
  scene.send(scene.second, take.chooses(0) ? Verb::del : Verb::set);
  machine.crash(take.chooses(1));
  scene.release();
  world.run_for(10ms);
  machine.start();
  world.run_for(500ms);
  scene.read(machine.add_client(), {&scene.key});
  scene.finish();
}

// The ring that ends a warm-up is claimed, and not yet used. The successor has another file, so its warm-up goes on.
void takeover_meets_a_claimed_ring(World& world, Take take) {
  conf::Pool next = pool_on({1});
  next.move_rate = conf::Pool().move_rate;
  next.warm_up = 1ms;
  Scene scene(world, take, config_of(pool_on({0})));
  Machine& machine = scene.first_machine;
  scene.rule_out_losses();
  const Hold& post = scene.hold_at(0, machine, [&scene](const Moment& moment) {
    return moment.has_word("append") && moment.has_word(protocol::kBoardKey) &&
           scene.servers[1].items().find(scene.key.name) != nullptr;
  });
  scene.reload(config_of(next));
  scene.await(1s, 1ms, [&] { return post.is_holding() ? "" : "no ring was posted"; });
  next.backends = pool_on({1, 2}).backends;
  machine.file = scene.set_config(config_of(next));
  machine.take_over();
  world.run_for(10ms + 5ms * take.moment);
  scene.release();
  for (int round = 0; round < 30; ++round) {
    scene.first->send(Verb::incr, scene.key);
    scene.first->end_batch();
    world.run_for(2ms);
  }
  world.run_for(1s);
  scene.read_twice();
  scene.finish();
}

// There is no room for a gets's value. The next gets finds a small one, or none, and then the key is written again.
void token_read_is_fetched_again(World& world, Take take) {
  conf::Config config = config_of(pool_on({0}), pool_on({1}));
  config.limits.memory = 8 << 20;
  Scene scene(world, take, config);
  const Keys bulky = scene.add_keys("bulky", 6);
  for (Key* const key : bulky) {
    scene.second->store(Verb::set, *key, {.padding = 700'000, .lifetime = 0});
    scene.write(*scene.second, {&scene.key});
  }
  scene.rule_out_losses();
  Key& last = *bulky.back();
  scene.hold_at(1, scene.first_machine, scene.key.name);
  scene.hold(last.name, take.moment);
  scene.first->retrieve(Verb::get, {&scene.key});
  for (const Keys& keys : {bulky, Keys{&last}}) {
    scene.first->retrieve(Verb::gets, keys);
    scene.first->end_batch();
    world.run_for(1ms);
  }
  for (const Verb verb : {take.chooses(0) ? Verb::del : Verb::set, Verb::set}) {
    world.run_for(100ms);
    scene.second->send(verb, last);
    scene.second->end_batch();
    world.run_for(10ms);
    scene.holds.back().release();
  }
  scene.release_and_read();
  scene.finish();
}

// A gat has run, and found no room for its value. By the time that it is sent again, the item is gone.
void touched_item_goes_before_its_refetch(World& world, Take take) {
  conf::Config config = config_of(pool_on({0}), pool_on({1}));
  config.limits.memory = 8 << 20;
  config.pools[0].read_errors = conf::ReadErrors::error;
  Scene scene(world, take, config);
  const Keys bulky = scene.add_keys("bulky", 6);
  for (Key* const key : bulky) {
    scene.second->store(Verb::set, *key, {.padding = 900'000, .lifetime = 0});
    scene.write(*scene.second, {&scene.key});
  }
  scene.hold(scene.key.name, take.moment);
  scene.first->retrieve(Verb::get, {&scene.key});
  for (Key* const key : bulky) scene.first->retrieve(Verb::gat, {key}, {.lifetime = 100});
  scene.first->end_batch();
  world.run_for(200ms);
  Keys touched;
  ItemStore& items = scene.servers[0].items();
  for (Key* const key : bulky) {
    if (items.end_of(*items.find(key->name)) != kNever) touched.push_back(key);
    items.evict(key->name);
  }
  scene.release();
  scene.await_replies();
  for (Key* const key : touched)
    require(key->writes.back()->result != Result::absent, "a gat that had touched an item said that there was none");
  scene.finish();
}

// A crash leaves a placeholder at a follower that has just become the only place. The next process must see through it.
void placeholder_outlives_its_process(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1});
  pool.warm_up = 100ms;
  pool.timeout = 1s;
  Scene scene(world, take, config_of(pool));
  const size_t home = scene.witness.primary_of(scene.key);
  scene.send(scene.first, Verb::del);
  scene.first_machine.proxy->set_drained(std::to_string(home), true);
  world.run_for(20ms);
  scene.servers[home].freeze(400ms);
  scene.send(scene.first, Verb::add);
  world.run_for(150ms);
  world.count(Event::holds);
  scene.first_machine.crash(true);
  scene.servers[home].go_away(1h);
  scene.first_machine.start();
  scene.await_start();
  scene.send(&scene.first_machine.add_client(), take.chooses(0) ? Verb::add : Verb::del);
  scene.servers[home].come_back();
  scene.first_machine.proxy->end_all_drains();
  scene.await_calm();
  scene.finish();
}

// A crash leaves a placeholder at a follower, whose reply to the next process's delete is the only one.
void delete_meets_a_crashed_claim(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  pool.timeout = 100ms;
  Scene scene(world, take, config_of(pool));
  const size_t primary = scene.witness.primary_of(scene.key);
  scene.send(scene.first, Verb::del);
  scene.hold_at(primary, scene.first_machine, "incr");
  scene.send(scene.first, Verb::incr);
  scene.first_machine.crash(take.chooses(0));
  scene.release();
  scene.first_machine.start();
  scene.await_start();
  world.run_for(300ms);
  scene.servers[primary].freeze(300ms);
  scene.send(&scene.first_machine.add_client(), take.chooses(1) ? Verb::md : Verb::del);
  scene.await_replies();
  scene.await_calm();
  scene.finish();
}

// A key's only server is returning, and is no place yet. That is a failure, and no sign of absence.
void read_meets_a_return(World& world, Take take) {
  conf::Pool pool = pool_on({0});
  pool.read_errors = conf::ReadErrors::error;
  Scene scene(world, take, config_of(pool));
  scene.servers[0].go_away(1h);
  scene.await_ejection(0);
  scene.servers[0].come_back();
  world.count(Event::holds);
  world.after(3ms * take.moment, [&] { scene.machines.front().workers()[0].pause(100ms); });
  for (int round = 0; round < 80; ++round) {
    scene.second->send(Verb::gets, scene.key);
    scene.second->end_batch();
    world.run_for(3ms);
  }
  scene.await_calm();
  scene.send(scene.second, Verb::incr);
  scene.finish();
}

// A reload waits for a floor in another pool. The restart must get its ring all the same, or the server would go on as
// the first place while its keys' commands run elsewhere, or not at all.
void primary_restarts_while_a_floor_is_slow(World& world, Take take) {
  conf::Pool shrunk = pool_on({3});
  shrunk.warm_up = {};
  Scene scene(world, take, config_of(pool_on({2, 3}), pool_on({0, 1}, 2)));
  scene.write(*scene.first, scene.add_keys("other", 20));
  const Hold& floor = scene.hold_at(3, scene.first_machine, "ketamux:floor");
  scene.reload(config_of(shrunk, pool_on({0, 1}, 2)));
  scene.await(1s, 1ms, [&] { return floor.is_holding() ? "" : "no floor was laid"; });
  const size_t primary = scene.witness.primary_of(scene.key);
  scene.servers[primary].start({});
  scene.await(150ms, 1ms,
              [&] { return scene.witness.primary_of(scene.key) == primary ? "no follower was promoted" : ""; });
  scene.release_and_read();
  scene.finish();
}

// The new follower has no floor yet, so it could keep no lock. The restarted primary must take it.
void primary_restarts_before_its_follower_has_a_floor(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1});
  pool.health.interval = 1s;
  Scene scene(world, take, config_of(pool));
  const size_t primary = add_follower_with_no_floor(scene, pool);
  scene.servers[primary].start({});
  world.run_for(30ms);
  for (int round = 0; round < 4; ++round)
    scene.send(scene.first, take.chooses(0) ? Verb::add : round % 2 == 0 ? Verb::set : Verb::incr);
  scene.release_and_read();
  scene.finish();
}

// The same follower is all that is left, since the primary has gone.
void lock_meets_a_follower_with_no_floor(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1});
  pool.health = {1s, 100, 1};
  Scene scene(world, take, config_of(pool));
  const size_t primary = add_follower_with_no_floor(scene, pool);
  scene.servers[primary].go_away(1s);
  world.run_for(30ms);
  scene.send(scene.first, take.chooses(0) ? Verb::add : Verb::set);
  scene.release();
  scene.await_replies();
  require(scene.read(*scene.second, {&scene.key}) == 1, "a confirmed write is hidden by the floor");
  scene.await_calm();
  scene.finish();
}

// A ring that was made before the restart would put the new, empty follower in charge of a lock that is taken after it.
void primary_restarts_while_a_ring_is_posted(World& world, Take take) {
  conf::Pool next = pool_on({0, 2}, 2);
  next.warm_up = {};
  Scene scene(world, take, config_of(pool_on({0}, 2)));
  scene.ledger.be_strict();
  const Hold& post = scene.hold_at(2, scene.first_machine, [](const Moment& moment) {
    return moment.has_word("append") && moment.has_word("ketamux:board");
  });
  scene.reload(config_of(next));
  scene.await(1s, 1ms, [&] { return post.is_holding() ? "" : "no ring was posted"; });
  scene.servers[0].start({});
  world.run_for(100ms);
  Key& lock = scene.ledger.add_key("lock");
  const auto try_to_lock = [&] {
    scene.first->store(Verb::add, lock);
    scene.first->end_batch();
    scene.await_replies();
  };
  try_to_lock();
  scene.release();
  world.run_for(250us * take.moment);
  for (int tries = 0; tries < 10; ++tries) try_to_lock();
  scene.await_calm();
  scene.finish();
}

// With on_failure: fail it stays on the ring, and so gains keys with no change of the ring at its return.
void stand_in_is_down_when_the_home_is_drained(World& world, Take take) {
  conf::Pool pool = pool_on({1});
  pool.on_failure = conf::OnFailure::fail;
  pool.warm_up = {};
  Scene scene(world, take, config_of(pool));
  const Keys keys = scene.add_keys("key", 20);
  scene.write(*scene.first, keys);
  pool.backends = pool_on({0, 1}).backends;
  scene.change_to(config_of(pool));
  scene.write(*scene.first, keys);

  scene.servers[1].go_away(1h);
  scene.await_ejection(1);
  Machine& machine = scene.first_machine;
  machine.in_control_turn([&machine] { machine.proxy->set_drained("0", true); });
  world.run_for(200ms);
  scene.servers[1].come_back();
  world.run_for(500ms);
  scene.read(*scene.second, keys);
  machine.proxy->report_to(world);
  scene.finish();
}

// A repair finds the first place empty and full, and claims it at its second try. Then the follower fails, so the first
// place is the primary again, with a placeholder.
void delete_meets_a_repair_cut_short(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  pool.health.failures = 100;
  Scene scene(world, take, config_of(pool), {.evicts = false});
  const size_t primary = scene.witness.primary_of(scene.key);
  ModelServer& first_place = scene.servers[primary];
  scene.send(scene.first, Verb::del);
  first_place.go_away(60ms);
  first_place.items().run_full(world.now() + 200ms, 40);
  scene.send(scene.first, Verb::del);
  const auto hold_fetch = [&](size_t moments) -> Hold& {
    return scene.hold_at(1 - primary, scene.first_machine, [&scene, moments](const Moment& moment) mutable {
      return moment.has_word(scene.key.name) && moment.has_word("v") && moments-- == 0;
    });
  };
  Hold& first_fetch = hold_fetch(1);
  world.run_for(200ms);
  require(first_fetch.is_holding(), "no repair began");
  const Hold& second_fetch = hold_fetch(0);
  first_fetch.release();
  scene.await(100ms, 1ms, [&] { return second_fetch.is_holding() ? "" : "the repair had no second try"; });
  scene.servers[1 - primary].go_away(300ms);
  world.run_for(5ms * take.moment);
  scene.send(scene.second, Verb::del);
  require(scene.key.writes.back()->result != Result::done, "a delete took a placeholder for an item");
  scene.release();
  scene.await_calm();
  scene.finish();
}

// The drained backend has never answered, and the successor cannot look its name up at once.
void drain_meets_a_takeover(World& world, Take take) {
  Scene scene(world, take, config_of(pool_on({0})));
  ModelServer& silent = scene.servers[scene.resolver.server_for(0)];
  silent.go_away(1h);
  conf::Pool next = pool_on({0, 1});
  next.backends[1].address = {host_name(0), conf::kMemcachedPort};
  scene.change_to(config_of(next));
  Machine& machine = scene.first_machine;
  machine.in_control_turn([&] { machine.proxy->set_drained("1", true); });
  world.run_for(100ms);
  world.count(Event::holds);
  for (int takeovers = 0; takeovers < 4; ++takeovers) {
    scene.resolver.falter(100ms);
    machine.take_over();
    world.run_for(20ms);
    require(machine.proxy->has_drains(), "a takeover forgot a drain");
  }
  machine.in_control_turn([&] { machine.proxy->end_all_drains(); });
  silent.come_back();
  scene.await_calm();
  scene.finish();
}

// The server is in service, and has just missed a write of another key. The successor must not take it for contested.
// Most choices only vary the timing.
void takeover_inherits_a_debt(World& world, Take take) {
  conf::Pool pool = pool_on({0});
  pool.health.failures = 100;
  Scene scene(world, take, config_of(pool));
  scene.servers[0].go_away(20ms);
  scene.write(*scene.first, scene.add_keys("other", 1));
  world.run_for(100ms);
  scene.first_machine.take_over();
  scene.hold("append", take.moment);
  world.after(40ms, [&] { scene.release(); });
  const size_t reads = 100;
  for (size_t i = 0; i < reads; ++i) {
    scene.second->send(take.chooses(0) ? Verb::gets : Verb::get, scene.key);
    scene.second->end_batch();
    world.run_for(500us);
  }
  scene.await_replies();
  require(scene.second->hits() == reads, "a takeover cost a hit");
  scene.await_calm();
  scene.finish();
}

// The newcomer's floor must last, or each outage of another server would cost it its items. But it keeps no board, or
// loses that to an eviction, or restarts while no proxy runs.
void outage_follows_an_added_server(World& world, Take take) {
  enum Fate : uint8_t { no_board, eviction, restart, two_restarts };
  const auto briefly_warming = [](std::initializer_list<size_t> servers) {
    conf::Pool pool = pool_on(servers);
    pool.warm_up = 50ms;
    return config_of(pool);
  };
  Scene scene(world, take, briefly_warming({0, 1}));
  const auto restart_proxy = [&](const Task& meanwhile) {
    scene.first_machine.stop([] {}, false);
    world.run_for(100ms);
    meanwhile();
    scene.first_machine.start();
    scene.await_start();
  };
  scene.servers[2].start({.is_proxy = take.moment == no_board});
  scene.change_to(briefly_warming({0, 1, 2}));
  world.run_for(300ms);
  world.count(Event::restarts);
  if (take.moment == eviction) scene.servers[2].items().evict(std::string(protocol::kBoardKey));
  if (take.moment >= restart) restart_proxy([&] { scene.servers[2].start({}); });
  world.run_for(100ms);
  Keys keys = scene.add_keys("key", 30);
  scene.write(scene.first_machine.add_client(), keys);
  std::erase_if(keys, [&](const Key* each) { return scene.servers[2].items().find(each->name) == nullptr; });
  if (take.moment == two_restarts) restart_proxy([] {});
  scene.servers[1].go_away(200ms);
  scene.await_ejection(1);
  scene.await_calm();
  require(scene.read(scene.first_machine.add_client(), keys) == keys.size(), "an outage cost another server its items");
  scene.finish();
}

}  // namespace ketamux::simulation
