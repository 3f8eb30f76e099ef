#include "tests/simulation/write_races.h"

#include "tests/simulation/scene.h"

namespace ketamux::simulation {
namespace {

// The key is at two places: replicas or, by the take's first choice, its old and its new owner in a warm-up.
class TwoPlaces : public Scene {
 public:
  TwoPlaces(World& its_world, Take take, const Personality& personality = {})
      : Scene(its_world, take, config_of(take.chooses(0) ? pool_on({0}) : pool_on({0, 1}, 2)), personality) {
    if (take.chooses(0)) change_to(config_of(pool_on({1})));
    world.run_for(50ms);
    write(*first, {&key});
    primary = witness.primary_of(key);
    follower = 1 - primary;
    rule_out_losses();
  }

  void evict_at_follower() { servers[follower].items().evict(key.name); }

  // A read copies only if it asks the follower first, but an add that is refused always does.
  static Verb copier(bool is_add) { return is_add ? Verb::add : Verb::get; }

  Hold& hold_fill(const Machine& machine) {
    return hold_at(follower, machine, [this](const Moment& moment) {
      return moment.has_word(key.name) && (moment.command[0] == "cas" || flag_in(moment.command.subspan(2), 'C'));
    });
  }
  void await_hold(const Hold& hold) {
    await(200ms, 100us,
          [&] { return hold.is_holding() ? "" : "a write did not take the step that the script expects"; });
  }

  // The follower's item then shows, as the new primary's.
  void end_primary_and_finish(Verb verb = Verb::gets) {
    servers[primary].go_away(1h);
    world.run_for(300ms);
    release();
    await_replies();
    world.run_for(100ms);
    for (ModelClient* const client : {second, first}) send(client, verb);
    read_twice();
    servers[primary].come_back();
    await_calm();
    finish();
  }
  void compare_places_and_finish() {
    release_and_read();
    await_calm();
    ledger.allow_losses();
    end_primary_and_finish();
  }

  size_t primary;
  size_t follower;
};

void primary_dies_during(Verb verb, World& world, Take take) {
  TwoPlaces scene(world, take);
  scene.send_and_hold(verb, take);
  scene.end_primary_and_finish(verb);
}

void copy_is_overtaken_by(Verb verb, const Details& details, World& world, Take take) {
  TwoPlaces scene(world, take);
  if (take.chooses(1)) scene.evict_at_follower();
  scene.send_and_hold(TwoPlaces::copier(take.chooses(2)), take);
  scene.send(scene.second, verb, details);
  scene.compare_places_and_finish();
}

// The second choice evicts the follower's item once the write is under way.
void copy_overtakes(Verb verb, World& world, Take take) {
  TwoPlaces scene(world, take);
  scene.send_and_hold(verb, take);
  if (take.chooses(1)) scene.evict_at_follower();
  scene.send(scene.second, TwoPlaces::copier(take.chooses(2)));
  scene.compare_places_and_finish();
}

}  // namespace

// An add must not replace the follower's lock: the primary may die, and another add would win.
void overwrite_before(World& world, Take take) { primary_dies_during(Verb::add, world, take); }

// Nor may an increment that has run replace the follower's counter by anything but its result.
void overwrite_after(World& world, Take take) { primary_dies_during(Verb::incr, world, take); }

// A touch fetches, a set is confirmed, and the touch must not store the old value.
void write_then_compare(World& world, Take take) {
  TwoPlaces scene(world, take);
  scene.send_and_hold(Verb::touch, take);
  scene.send(scene.second, Verb::set);
  scene.compare_places_and_finish();
}

// Two copies have both fetched before a set runs, and each defeats one of its tries.
void two_tries(World& world, Take take) {
  TwoPlaces scene(world, take);
  const Machine& copying = scene.first_machine;
  const Machine& writing = scene.machines.back();
  const auto send_until = [&](ModelClient* client, Verb verb, Hold& hold) -> Hold& {
    scene.send(client, verb);
    scene.await_hold(hold);
    return hold;
  };
  Hold& first_copy = send_until(scene.first, Verb::add, scene.hold_fill(copying));
  Hold& set = send_until(scene.second, take.chooses(1) ? Verb::incr : Verb::set,
                         scene.hold_at(scene.primary, writing, scene.key.name));
  first_copy.release();
  Hold& second_copy = send_until(scene.first, Verb::add, scene.hold_fill(copying));
  set.release();
  Hold& first_try = scene.hold_fill(writing);
  scene.await_hold(first_try);
  first_try.release();
  Hold& second_try = scene.hold_fill(writing);
  scene.await_hold(second_try);
  second_copy.release();
  second_try.release();
  scene.compare_places_and_finish();
}

// A copy fetches, a delete is confirmed, and the copy must not add the old value.
void no_placeholder(World& world, Take take) { copy_is_overtaken_by(Verb::del, {}, world, take); }

// A touch changes no CAS by itself, and yet the copy must not restore the old lifetime.
void touch_both(World& world, Take take) { copy_is_overtaken_by(Verb::touch, {.lifetime = 100}, world, take); }

// A delete has run at the primary, which must not get the item back from the follower.
void copy_back(World& world, Take take) { copy_overtakes(Verb::del, world, take); }

// The follower is flushed, and must not be refilled from a primary that is not yet.
void flush_once(World& world, Take take) { copy_overtakes(Verb::flush_all, world, take); }

// A lone proxy's set has reached the follower, where a copy must not restore the primary's old value.
void unlocked_copy(World& world, Take take) { copy_overtakes(Verb::set, world, take); }

// A lock's primary comes back empty, with or without an ejection in between. A second add must not win there.
void primary_at_once(World& world, Take take) {
  TwoPlaces scene(world, {take.moment, 0, take.members});
  ModelServer& server = scene.servers[scene.primary];
  server.go_away(take.chooses(0) ? 200ms : 0ms);
  server.start({});
  world.count(Event::restarts);
  world.run_for(take.chooses(0) ? 200ms + 5ms * take.moment : 1ms * take.moment);
  for (int round = 0; round < 4; ++round) scene.send(round % 2 == 0 ? scene.first : scene.second, Verb::add);
  scene.await_calm();
  scene.finish();
}

// A set begins while the key has one place. A follower joins and is filled, and the set must not skip it.
void join_unheard(World& world, Take take) {
  Scene scene(world, take, config_of(pool_on({0})));
  scene.send_and_hold(take.chooses(1) ? Verb::incr : Verb::set, {.moment = 0});
  scene.reload(config_of(take.chooses(0) ? pool_on({1}) : pool_on({0, 1}, 2)));
  world.run_for(20ms * take.moment);
  scene.send(scene.second, TwoPlaces::copier(take.chooses(2)));
  scene.release_and_read();
  scene.await_calm();
  scene.read_at_each_and_finish({0, 1});
}

// A write loses its connections on the way, though both servers stay in service. They must not differ for good.
void no_repair(World& world, Take take) {
  constexpr std::array kVerbs{Verb::set, Verb::incr, Verb::del, Verb::touch};
  TwoPlaces scene(world, take);
  scene.ledger.allow_losses();
  scene.send_and_hold(kVerbs[take.variant / 2], take, {.lifetime = 100});
  for (const size_t server : {0, 1})
    scene.servers[server].drop_connections_by(scene.first_machine.paths_to_servers[server]);
  scene.compare_places_and_finish();
}

// An old memcached renumbers the follower's item before each fill. That must not leave the old value there, even if
// the view still names the newer release that ran before it.
void old_never_overwrite(World& world, Take take) {
  const Personality old{.release = 18, .moves_slabs = true};
  TwoPlaces scene(world, take, take.chooses(2) ? Personality() : old);
  if (take.chooses(2)) {
    scene.store.go_down(600ms);
    scene.servers[scene.follower].start(old);
    world.run_for(30ms);
    scene.write(*scene.first, {&scene.key});
  }
  scene.first->send(take.chooses(1) ? Verb::append : Verb::incr, scene.key);
  scene.first->end_batch();
  for (int attempt = 0; attempt < 3; ++attempt) {
    Hold& fill = scene.hold_fill(scene.first_machine);
    scene.await_hold(fill);
    scene.servers[scene.follower].items().rescue(1);
    fill.release();
  }
  scene.compare_places_and_finish();
}

// Its servers' clocks tick at different moments, and each increment copies it.
void counter_runs_out(World& world, Take take) {
  Scene scene(world, take, config_of(take.chooses(0) ? pool_on({0}) : pool_on({0, 1}, 2)));
  world.run_for(60ms * take.moment);
  scene.servers[1].start({});
  world.count(Event::restarts);
  if (take.chooses(0)) scene.change_to(config_of(pool_on({1})));
  scene.await_calm();
  scene.send(scene.first, Verb::set, {.lifetime = 4});
  for (int round = 0; round < 50; ++round) {
    scene.send(round % 2 == 0 ? scene.first : scene.second, Verb::incr);
    world.run_for(120ms);
  }
  scene.finish();
}

// The old and the new owner count alike, so the new one gives out the number of an outdated token sooner or later.
void tokens_of_two_servers_meet(World& world, Take take) {
  conf::Pool next = pool_on({1});
  if (take.chooses(0)) next.warm_up = {};
  Scene scene(world, take, config_of(pool_on({0})));
  scene.write(*scene.first, Keys(10 + take.moment, &scene.key));
  if (take.chooses(1)) scene.send(scene.first, Verb::gets);
  scene.change_to(config_of(next));
  if (!take.chooses(1)) scene.send(scene.first, Verb::gets);
  for (int round = 0; round < 40; ++round) {
    scene.write(*scene.second, {&scene.key});
    scene.first->send(Verb::cas, scene.key);
    scene.first->end_batch();
    scene.await_replies();
  }
  scene.finish();
}

// Half of the members are dead, and the rest need no new view until a primary restarts. Then they must get one.
void primary_restarts_in_half_a_fleet(World& world, Take take) {
  TwoPlaces scene(world, take);
  scene.ledger.allow_losses();
  scene.first_machine.crash(false);
  scene.servers[scene.primary].start({});
  world.count(Event::restarts);
  world.run_for(5s);
  scene.send(scene.second, Verb::incr);
  require(scene.key.writes.back()->result == Result::done, "no follower was promoted");
  scene.first_machine.start();
  scene.await_start();
  scene.await_calm();
  scene.finish();
}

}  // namespace ketamux::simulation
