#include "tests/simulation/fleet_races.h"

#include "tests/simulation/scene.h"

namespace ketamux::simulation {
namespace {

conf::Config warming_up_on(size_t server, Duration span) {
  conf::Pool pool = pool_on({server});
  pool.warm_up = std::chrono::ceil<std::chrono::milliseconds>(span);
  return config_of(pool);
}

size_t server_with_the_key(Scene& scene) { return scene.servers[0].items().find(scene.key.name) != nullptr ? 0 : 1; }

// From the take's moment on, the last member hears of no change for a while, and so stays in its view.
void hold_back_last_member(Scene& scene, Duration from, Take take) {
  scene.world.after(from + 3ms * take.moment, [&scene] {
    scene.world.count(Event::holds);
    scene.machines.back().control().pause(300ms);
  });
}

// One member writes, again and again, and the other reads.
void write_and_read_for(Scene& scene, Duration span, Verb verb) {
  for (const Time end = scene.world.now() + span; scene.world.now() < end;) {
    scene.send(scene.first, verb);
    scene.send(scene.second, Verb::get);
  }
  scene.await_calm();
  scene.read_twice();
}

void await_end_of_warm_up(Scene& scene) {
  const auto is_warming_up = [](const Machine& machine) { return machine.proxy->is_warming_up(); };
  scene.await(5s, 10ms,
              [&] { return std::ranges::any_of(scene.machines, is_warming_up) ? "a warm-up did not end" : ""; });
}

void add_by(Scene& scene, ModelClient* client, Key& lock) {
  client->store(Verb::add, lock);
  client->end_batch();
  scene.world.run_for(30ms);
}

// The key's home is drained with no warm-up, and holds other keys that nobody writes.
class DrainedHome : public Scene {
 public:
  DrainedHome(World& its_world, Take take) : Scene(its_world, take, config_of(pool_with_no_warm_up())) {
    write(*second, others_);
    first_machine.proxy->set_drained(std::to_string(home), true);
    world.run_for(100ms);
  }

  // After the undrain.
  void check_others_and_finish() {
    await_calm();
    require(read(*second, others_) == others_.size(), "the drained server came back as if empty");
    finish();
  }

  const size_t home = server_with_the_key(*this);

 private:
  static conf::Pool pool_with_no_warm_up() {
    conf::Pool pool = pool_on({0, 1});
    pool.warm_up = {};
    return pool;
  }

  const Keys others_ = add_keys("key", 20);
};

}  // namespace

// One member has ended its warm-up and writes to the new owner only. Another misses there, and asks the old one.
void one_member_ends_its_warm_up_first(World& world, Take take) {
  Scene scene(world, take, warming_up_on(0, 300ms));
  scene.change_to(warming_up_on(1, 300ms));
  hold_back_last_member(scene, take.chooses(0) ? 250ms : 290ms, take);
  world.run_for(240ms);
  if (take.chooses(1)) scene.send(scene.first, Verb::set);
  world.run_for(take.chooses(1) ? 100ms : 130ms);
  write_and_read_for(scene, 300ms, Verb::del);
  scene.finish();
}

// Two members cannot reach a server. One journals a write and confirms it, while the third still reads that server.
void one_member_ejects_first(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, take.chooses(0) ? 2 : 1);
  pool.timeout = 20ms;
  Scene scene(world, take, config_of(pool));
  const size_t home = take.chooses(0) ? take.moment % 2 : server_with_the_key(scene);
  for (size_t i = 0; i < 2; ++i)
    scene.machines[i].paths_to_servers[home].cut_until = world.disturb_until(world.now() + 600ms);
  hold_back_last_member(scene, 30ms, take);
  write_and_read_for(scene, 600ms, take.chooses(1) ? Verb::del : Verb::set);
  scene.read_at_each_and_finish({0, 1});
}

// It has no floor for that follower, and so would only empty it. A write that it must fail should not run either.
void member_is_cut_from_a_new_follower(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  pool.timeout = 20ms;
  Scene scene(world, take, config_of(pool_on({0})));
  scene.first_machine.paths_to_servers[1].cut_until = world.disturb_until(world.now() + 3s);
  world.count(Event::holds);
  scene.change_to(config_of(pool));
  world.run_for(1500ms);
  scene.send(scene.first, Verb::append);
  scene.await_replies();
  const Operation& append = *scene.key.writes.back();
  require(append.result != Result::failed || !append.reached_a_server, "a write ran that was bound to fail");
  scene.await_calm();
  scene.finish();
}

// A member journals a write for a server that is out, confirms it, and ends before anyone knows of that.
void member_dies_with_its_journal(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1});
  pool.warm_up = {};
  Scene scene(world, take, config_of(pool));
  const size_t home = server_with_the_key(scene);
  scene.servers[home].go_away(1h);
  scene.await_ejection(home);
  world.run_for(50ms);
  scene.send(scene.first, Verb::set);
  world.after(5ms * take.moment, [&] { scene.servers[home].come_back(); });
  world.run_for(20ms);
  world.count(Event::holds);
  take.chooses(0) ? scene.first_machine.stop([] {}) : scene.first_machine.crash(false);
  world.run_for(3s);
  scene.read(*scene.second, {&scene.key});
  scene.first_machine.start();
  scene.await_calm();
  scene.read(*scene.second, {&scene.key});
  scene.finish();
}

// One member's add must not win at the old owner while another's wins at the new, nor after the warm-up.
void adds_meet_at_two_places(World& world, Take take) {
  Scene scene(world, take, take.chooses(0) ? config_of(pool_on({0, 2}, 2)) : warming_up_on(0, 300ms));
  scene.ledger.be_strict();
  Key& lock = scene.ledger.add_key("lock");
  scene.reload(warming_up_on(1, 300ms));
  take.chooses(1) ? scene.await_reloads() : world.run_for(10ms);
  scene.hold(lock.name, take.moment);
  add_by(scene, scene.first, lock);
  scene.disarm();
  add_by(scene, scene.second, lock);
  scene.release();
  scene.await_reloads();
  add_by(scene, scene.second, lock);
  await_end_of_warm_up(scene);
  add_by(scene, scene.second, lock);
  scene.finish();
}

// A member must not take another's placeholder for the absence of a lock that is held.
void add_meets_a_placeholder(World& world, Take take) {
  Scene scene(world, take, config_of(pool_on({0})));
  scene.ledger.be_strict();
  Key& lock = scene.ledger.add_key("lock");
  add_by(scene, scene.first, lock);
  scene.change_to(config_of(pool_on({1})));
  if (take.chooses(0)) scene.change_to(config_of(pool_on({2})));
  scene.hold(lock.name, take.moment);
  take.chooses(1) ? scene.first->retrieve(Verb::get, {&lock}) : scene.first->store(Verb::add, lock);
  scene.first->end_batch();
  world.run_for(30ms);
  scene.disarm();
  add_by(scene, scene.second, lock);
  scene.release();
  scene.await_replies();
  add_by(scene, scene.second, lock);
  scene.finish();
}

// Whatever two members do to a counter side by side, the new owner must end up with the outcome.
void two_writes_cross_at_the_end_of_a_warm_up(World& world, Take take) {
  Scene scene(world, take, warming_up_on(0, 400ms));
  scene.ledger.be_strict();
  scene.write(*scene.first, {&scene.key});
  scene.change_to(warming_up_on(1, 400ms));
  if (take.chooses(0)) scene.read_twice();
  const bool starts_anew = take.chooses(1) && take.chooses(2);
  scene.send_and_hold(starts_anew ? Verb::del : Verb::incr, take);
  if (starts_anew) add_by(scene, scene.second, scene.key);
  scene.send(scene.second, take.chooses(1) ? Verb::incr : take.chooses(2) ? Verb::del : Verb::set);
  if (take.chooses(1) != take.chooses(2)) scene.send(scene.second, take.chooses(1) ? Verb::incr : Verb::get);
  scene.release();
  scene.await_replies();
  const bool was_there = scene.servers[0].items().find(scene.key.name) != nullptr;
  await_end_of_warm_up(scene);
  require(scene.read(*scene.second, {&scene.key}) == 1 || !was_there, "the item did not reach its new owner");
  scene.finish();
}

// A write is held up at the old owner, while the item is copied from there and the warm-up would end.
void write_outlasts_a_warm_up(World& world, Take take) {
  Scene scene(world, take, warming_up_on(0, 200ms));
  scene.send_and_hold(take.chooses(0) ? Verb::del : Verb::set, take);
  scene.begin_change_to(warming_up_on(1, 200ms));
  scene.send(scene.second, Verb::get);
  world.run_for(300ms);
  scene.release_and_read();
  scene.finish();
}

// One member's write times out. The key leaves the server, by a route or with the server's removal, is deleted, and
// comes back. Only then does the write run, and give the old value a CAS that is above the new floor.
void late_append_lifts_a_leftover(World& world, Take take) {
  conf::Pool here = pool_on({0});
  conf::Pool elsewhere = pool_on({1});
  here.warm_up = elsewhere.warm_up = {};
  here.timeout = 20ms;
  Scene scene(world, take, config_of(here));
  scene.send_and_hold(take.chooses(0) ? Verb::incr : Verb::append, {.moment = 0});
  scene.first_machine.paths_to_servers[0].cut_until = world.disturb_until(world.now() + 500ms);
  scene.change_to(take.chooses(1) ? config_of(elsewhere) : config_of(here, elsewhere));
  scene.send(scene.second, Verb::del);
  scene.reload(config_of(here));
  world.run_for(30ms * take.moment);
  scene.release();
  scene.await_reloads();
  scene.read_twice();
  scene.await_calm();
  scene.read_twice();
  scene.ledger.be_strict();  // the floor has been filled in, so the members see each other's writes
  scene.send(scene.first, Verb::set);
  scene.read_twice();
  scene.finish();
}

// A write hangs at a replica that is just being ejected. The replica returns while that write's member still cannot
// reach it, and another member deletes the key. Then the write runs.
void late_set_meets_a_return(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  pool.timeout = 100ms;
  Scene scene(world, take, config_of(pool));
  const size_t replica = take.variant;
  for (const size_t other : {0, 2})
    scene.machines[other].paths_to_servers[replica].cut_until = world.disturb_until(world.now() + 500ms);
  world.run_for(100ms + 8ms * take.moment);
  scene.first_machine.paths_to_servers[replica].cut_until = world.disturb_until(world.now() + 3s);
  scene.send(scene.first, Verb::set);
  world.count(Event::holds);
  world.run_for(2500ms);
  scene.send(scene.second, Verb::del);
  // It is read before its member can delete it.
  scene.first_machine.pause(1s);
  for (const Time end = world.now() + 1s; world.now() < end;) scene.send(scene.second, Verb::get);
  scene.await_calm();
  scene.finish();
}

// An increment hangs at a server that is then ejected. Its member deletes the key and leaves with its journal. The
// server answers probes for a while before it runs the increment, which gives the old value a new CAS.
void late_write_outlives_its_member(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1});
  pool.timeout = 20ms;
  pool.warm_up = {};
  Scene scene(world, take, config_of(pool));
  const size_t home = server_with_the_key(scene);
  scene.send_and_hold(Verb::incr, {.moment = 0});
  for (Machine& machine : scene.machines)
    machine.paths_to_servers[home].cut_until = world.disturb_until(world.now() + 400ms);
  scene.await_ejection(home);
  world.run_for(50ms);
  scene.send(scene.first, Verb::del);
  scene.first_machine.stop([] {});
  world.run_for(400ms + 80ms * take.moment);
  scene.release();
  scene.first_machine.start();
  scene.await_calm();
  scene.read(*scene.second, {&scene.key});
  scene.finish();
}

// A removed server is added again just as the warm-up ends in which it is a source. It misses the writes in between.
void source_is_added_as_its_warm_up_ends(World& world, Take take) {
  Scene scene(world, take, warming_up_on(0, 300ms));
  scene.change_to(warming_up_on(1, 300ms));
  conf::Config back = warming_up_on(0, {});
  // The way back waits for a new server that is slow.
  back.pools.push_back(pool_on({2}));
  back.pools[1].name = "slow";
  scene.servers[2].freeze(600ms);
  world.count(Event::holds);
  world.run_for(20ms * take.moment);
  scene.reload(back);
  await_end_of_warm_up(scene);
  scene.send(scene.first, take.chooses(0) ? Verb::del : Verb::set);
  scene.await_calm();
  scene.read_twice();
  scene.finish();
}

// It stops cleanly, a moment after a write that the drained server has yet to delete. That keeps its other items.
void member_leaves_during_a_drain(World& world, Take take) {
  DrainedHome scene(world, take);
  world.count(Event::holds);
  scene.servers[scene.home].lag(5ms, 100ms);
  if (take.chooses(0)) {  // the worker that would delete it stands still, and has yet to adopt the undrain
    scene.first_machine.workers()[0].pause(200ms);
    scene.send(&scene.first_machine.add_client(), Verb::set);
    scene.machines.back().proxy->end_all_drains();
    world.run_for(20ms + 1ms * take.moment);
    scene.first_machine.stop([] {});
    world.run_for(300ms);
  } else {
    world.after(500us * take.moment, [&] { scene.first_machine.stop([] {}); });
    scene.send(scene.first, Verb::set);
  }
  world.run_for(300ms);
  scene.first_machine.start();
  scene.machines.back().proxy->end_all_drains();
  scene.check_others_and_finish();
}

// A successor inherits a key that the drained server has yet to delete, and joins while the undrain is announced.
void successor_joins_in_an_undrain(World& world, Take take) {
  DrainedHome scene(world, take);
  scene.hold("delete", 0);
  scene.send(scene.first, Verb::set);
  scene.send(scene.first, Verb::set);
  scene.first_machine.take_over();
  scene.machines.back().proxy->end_all_drains();
  world.run_for(2ms * take.moment);
  scene.release();
  world.run_for(700ms);
  scene.check_others_and_finish();
}

// With modula, one server's absence moves keys between the others. Their homes stay in service, so no journal may stand
// in for them.
void home_in_service_is_displaced(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1, 2});
  pool.ring.distribution = ring::Method::modula;
  pool.warm_up = {};
  Scene scene(world, take, config_of(pool));
  const Keys keys = scene.add_keys("key", 20);
  scene.write(*scene.first, keys);
  scene.servers[2].go_away(1h);
  scene.await_ejection(2);
  world.run_for(50ms);
  world.count(Event::holds);
  world.after(100us * take.moment, [&] { scene.first_machine.control().pause(100ms); });
  scene.write(*scene.first, keys);
  scene.first_machine.crash(false);
  scene.first_machine.start();
  scene.servers[2].come_back();
  scene.await_calm();
  scene.read(*scene.second, keys);
  scene.finish();
}

// A member that is frozen, or cut off from the store, must not serve once the others have gone on without it.
void member_is_left_behind_unawares(World& world, Take take) {
  Scene scene(world, take, warming_up_on(0, {}));
  Machine& last = scene.machines.back();
  world.count(Event::holds);
  const Duration absence = 6s + 50ms * take.moment;
  last.path_to_store.cut_until = world.disturb_until(world.now() + absence + 500ms);
  if (take.chooses(0)) take.chooses(1) ? last.pause(absence) : last.control().pause(absence);
  scene.reload(warming_up_on(1, {}));
  write_and_read_for(scene, absence + 500ms, Verb::set);
  scene.finish();
}

// Cut off from the store, a member has followed its file, and the others have agreed on the same. It must keep that.
void member_returns_with_an_old_view(World& world, Take take) {
  Scene scene(world, take, config_of(pool_on({0})));
  Machine& last = scene.machines.back();
  world.count(Event::holds);
  world.run_for(230ms * take.variant);  // its reads and its reports then take turns differently
  const Duration absence = 3s + 45ms * take.moment;
  last.path_to_store.cut_until = world.disturb_until(world.now() + absence);
  scene.reload(config_of(pool_on({0, 1})));
  world.run_for(absence - 100ms);
  for (const Time end = world.now() + 2s; world.now() < end; world.run_for(1ms))
    require(last.proxy->has_its_layout(), "a member went back to an old layout");
  scene.read_twice();
  scene.finish();
}

// A member starts without its state, and its file routes the key to another pool. The fleet's routes stay in effect, so
// a warm-up must go on and a token must stay good.
void member_starts_with_other_routes(World& world, Take take) {
  Scene scene(world, take, config_of(pool_on({0})));
  const Keys idle = scene.add_keys("other", 20);
  scene.write(*scene.first, idle);
  if (take.chooses(0)) scene.change_to(config_of(pool_on({0, 1})));
  scene.send(scene.first, Verb::gets);
  Machine& last = scene.machines.back();
  const ConfigPtr file = last.file;
  if (!take.are_peers)
    last.file = std::make_shared<conf::Config>(for_take(config_of(file->pools[0], pool_on({6})), take));
  last.stop([&last] { last.start(); }, false);
  world.run_for(500ms);
  scene.send(scene.first, Verb::cas);
  last.reload(file, nullptr);
  require(scene.read(last.add_client(), idle) == idle.size(), "a member's start ended the warm-up");
  scene.finish();
}

// A route that strips its prefix is rolled out, and one member has had it in its file since its start. It has never
// led elsewhere, so the pool has missed no write.
void member_starts_with_the_next_route(World& world, Take take) {
  Scene scene(world, take, config_of(pool_on({0})));
  conf::Config next = scene.config();
  next.routes.insert(next.routes.begin(), {.prefix = "/far/", .pool = 0, .strip = 5});
  Machine& last = scene.machines.back();
  last.file = std::make_shared<conf::Config>(next);
  last.stop([&last] { last.start(); }, false);
  world.run_for(500ms);
  scene.change_to(next);
  scene.await_calm();
  require(scene.read(last.add_client(), {&scene.key}) == 1, "a new route hid the pool's items");
  scene.finish();
}

}  // namespace ketamux::simulation
