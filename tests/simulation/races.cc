#include "tests/simulation/races.h"

#include "tests/simulation/fleet_races.h"
#include "tests/simulation/peer_races.h"
#include "tests/simulation/recovery_races.h"
#include "tests/simulation/scene.h"
#include "tests/simulation/write_races.h"

namespace ketamux::simulation {
namespace {

// A write that waited must not land in a pool that its key has left, where it could pass for new when the key returns.
void routes_change_while_a_write_waits(World& world, Take take) {
  const conf::Pool replicated = pool_on({0, 1}, 2);
  Scene scene(world, take, config_of(replicated));
  scene.send_and_hold(take.chooses(0) ? Verb::incr : Verb::set, take);
  scene.send(scene.second, Verb::set);
  scene.begin_change_to(config_of(replicated, pool_on({2})));

  // The way back waits for a new server that is slow, so the key's old pool has its floors long before it has the key.
  conf::Config back = config_of(replicated, pool_on({2, 3}));
  back.routes = {{"", 0}};
  if (take.chooses(2)) scene.servers[3].freeze(400ms);
  scene.begin_change_to(back);
  scene.release();
  scene.await_replies();
  scene.send(scene.second, take.chooses(1) ? Verb::del : Verb::set);
  scene.release_and_read();
  scene.read_at_each_and_finish({0, 1});
}

// A copy that was planned for one ring must not land after a write that went by the next.
void ring_changes_in_mid_copy(World& world, Take take) {
  const conf::Config second_ring = config_of(take.chooses(4) ? pool_on({0, 1}, 2) : pool_on({1}));
  Scene scene(world, take, config_of(pool_on({0})));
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
  Scene scene(world, take, config_of(pool_on({0})));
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
  Scene scene(world, take, config_of(pool_on({0}), pool_on({1, 2}, take.chooses(0) ? 2 : 1)));
  scene.send_and_hold(Verb::set, {take.moment % 2, 0});
  if (take.chooses(2)) scene.first_machine.workers()[0].pause(20ms);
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
  Scene scene(world, take, config_on(0));
  const Keys later = scene.add_keys("key-after", 2);
  scene.send_and_hold(Verb::set, {0, 0});
  if (take.chooses(2)) scene.first_machine.workers()[1].pause(60ms);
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
  Scene scene(world, take, config_of(pool));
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
// endpoint: here by a rename of its pool, but a name that leads elsewhere for a moment does the same. The proxy may
// restart as well.
void late_write_meets_a_successor(World& world, Take take) {
  conf::Pool pool = pool_on({0});
  pool.timeout = 100ms;
  Scene scene(world, take, config_of(pool));
  scene.send_and_hold(take.chooses(0) ? Verb::set : Verb::incr, {0, 0});
  world.run_for(8ms * take.moment);
  pool.name = "renamed";
  scene.change_to(config_of(pool));
  world.run_for(200ms);
  if (take.chooses(1)) scene.restart();
  scene.send(scene.second, Verb::set);
  scene.release_and_read();
  scene.await_calm();
  scene.read_twice();
  scene.finish();
}

// An increment that went to a key's only place is held up there, while the key gains a place and a new value.
void late_increment_meets_a_new_place(World& world, Take take) {
  Scene scene(world, take, config_of(pool_on({0})));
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
  Scene scene(world, take, config_of(pool), {.release = 18, .moves_slabs = true});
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

// One replica cannot be reached, and the other answers an increment but not the question of what it then holds.
void last_replica_fails_after_its_answer(World& world, Take take) {
  const conf::Pool pool = short_timeout_pool_on({0, 1}, 2);
  Scene scene(world, take, config_of(pool));
  scene.servers[take.chooses(0) ? 1 : 0].go_away(200ms);
  scene.send_and_hold(Verb::incr, take);
  scene.await_replies();
  world.run_for(300ms);
  scene.release_and_read();
  scene.read_at_each_and_finish({0, 1});
}

// A copy cannot fill a placeholder that has a new CAS. It must not stay in the way of an increment.
void slab_move_renumbers_a_placeholder(World& world, Take take) {
  Scene scene(world, take, config_of(pool_on({0})), {.release = 18, .moves_slabs = true});
  conf::Pool next = pool_on({1});
  next.warm_up = 100ms;
  scene.change_to(config_of(next));
  scene.send_and_hold(Verb::get, take);
  scene.servers[1].move_slab(1ms, 1);
  world.run_for(5ms);
  scene.release();
  scene.await_replies();
  world.run_for(150ms);
  scene.send(scene.second, Verb::incr);
  scene.finish();
}

// A set is still on its way to one replica when the proxy restarts. With no room in the journal, all keys are in doubt.
void late_write_outlives_a_restart(World& world, Take take) {
  conf::Config config = config_of(pool_on({0, 1}, 2));
  config.pools[0].timeout = 100ms;
  if (take.chooses(0)) config.limits.journal = 1;
  Scene scene(world, take, config);
  scene.send_and_hold(Verb::set, take);
  scene.await_replies();
  scene.restart();
  scene.send(scene.second, Verb::del);
  world.run_for(300ms);
  scene.release();
  scene.await_calm();
  scene.read_at_each_and_finish({0, 1});
}

// The shadow of a confirmed add lands at a former mirror after that has got the key, and has laid its floor.
void late_shadow_meets_a_new_route(World& world, Take take) {
  const conf::Pool second = short_timeout_pool_on({1});
  const conf::Config routed = config_of(pool_on({0}), second);
  conf::Config unrouted = routed;
  unrouted.routes = {{"", 0}};
  Scene scene(world, take, unrouted);
  scene.send(scene.first, Verb::del);
  conf::Config mirrored = unrouted;
  mirrored.pools[0].mirror = {.pool = "second"};
  scene.change_to(mirrored);
  scene.hold_at(1, scene.first_machine, scene.key.name);
  scene.send(scene.first, Verb::add);
  world.run_for(20ms * take.moment);
  scene.change_to(unrouted);
  if (take.chooses(0)) scene.restart();
  scene.send(scene.second, take.chooses(1) ? Verb::del : Verb::set);
  scene.begin_change_to(routed);
  scene.release_and_read();
  scene.await_calm();
  scene.read_twice();
  scene.finish();
}

// A delete is held between the old and the new owner, while the key moves back and is read.
void key_moves_back_during_a_delete(World& world, Take take) {
  Scene scene(world, take, config_of(pool_on({0})));
  scene.change_to(config_of(pool_on({1})));
  if (take.chooses(0)) scene.read_twice();
  if (take.chooses(1)) scene.write(*scene.first, {&scene.key});
  scene.send_and_hold(Verb::del, take);
  scene.begin_change_to(config_of(pool_on({0})));
  scene.send(scene.second, Verb::get);
  scene.release_and_read();
  scene.finish();
}

// Commands that were sent behind a bulky reply stay on its connection, while later ones go by another.
void commands_pass_a_bulky_reply(World& world, Take take) {
  conf::Config config = config_of(take.chooses(0) ? pool_on({0, 1}, 2) : pool_on({0}));
  config.threads = 1;
  config.pools[0].hedge.is_on = false;
  Scene scene(world, take, config);
  Key& bulky = scene.ledger.add_key("bulky");
  ModelClient& heavy = scene.machines.back().add_client();
  scene.ledger.be_strict();
  heavy.store(Verb::set, bulky, {.padding = 300'000});
  scene.write(heavy, {&scene.key});
  for (ModelServer& server : scene.servers) server.lag(3ms, 100ms);
  heavy.retrieve(Verb::get, {&bulky});
  heavy.end_batch();
  world.run_for(200us);
  scene.hold(scene.key.name, take.moment);
  for (int step = 0; step < 6; ++step) {
    const bool writes = take.chooses(1) ? step % 2 == 0 : step == 4;
    writes ? scene.second->store(Verb::set, scene.key) : scene.second->retrieve(Verb::get, {&scene.key});
    if (step == 5 && take.chooses(2)) scene.second->flush_all();
    scene.second->end_batch();
    world.run_for(4ms);
  }
  scene.disarm();
  scene.release_and_read();
  scene.machines.back().proxy->report_to(world);
  scene.finish();
}

// A read that is held at one replica is answered by the other, and the late reply must reach nobody.
void write_follows_a_hedged_read(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  if (take.chooses(0)) pool.near_cache = {{"key"}, 20ms, 32 << 10};
  Scene scene(world, take, config_of(pool));
  scene.hold(scene.key.name, take.moment);
  scene.first->retrieve(Verb::get, Keys(20, &scene.key));
  scene.send(scene.first, take.chooses(1) ? Verb::set : Verb::get);
  scene.disarm();
  scene.send(scene.second, take.chooses(2) ? Verb::del : Verb::set);
  scene.send(scene.first, Verb::get);
  scene.release_and_read();
  scene.read_at_each_and_finish({0, 1});
}

// A replica is very late for so long that reads avoid it. When it has caught up, it alone has the items.
void stalled_replica_catches_up(World& world, Take take) {
  Scene scene(world, take, config_of(pool_on({0, 1}, 2)));
  const Keys keys = scene.add_keys("other", 20);
  scene.write(*scene.first, keys);
  const size_t slow = take.chooses(0) ? 1 : 0;
  for (const Time end = world.now() + 3s + 100ms * take.moment; world.now() < end;) {
    scene.hold_at(slow, scene.first_machine, "get");
    scene.first->retrieve(Verb::get, keys);
    scene.first->end_batch();
    world.run_for(80ms);
    scene.release();
    world.run_for(20ms);
  }
  for (const Key* const key : keys) scene.servers[1 - slow].items().evict(key->name);
  require(scene.read(*scene.first, keys) == keys.size(), "a replica that owed no reply was not asked");
  scene.finish();
}

// Requests wait behind a flush_all, or at servers that then go away. They all go on at the same moment, and must fit
// into the memory then too.
void requests_gather_and_go_on_together(World& world, Take take) {
  conf::Config config = config_of(pool_on({0, 1, 2, 3}, 2 + take.moment));
  config.limits.memory = 1 << 20;
  Scene scene(world, take, config);
  std::array<ModelClient*, 16> clients{};
  for (ModelClient*& client : clients) {
    client = scene.add_client();
    scene.read(*client, Keys(50, &scene.key));  // the proxy expects small values from then on
  }
  scene.send_and_hold(Verb::flush_all, {.moment = 0});
  if (take.chooses(0)) {
    scene.release_and_read();
    for (ModelServer& server : scene.servers) server.freeze(40ms);
  }
  const Verb verb = std::array{Verb::add, Verb::set, Verb::get, Verb::gets}[take.variant / 2];
  for (ModelClient* const client : clients) {
    for (Key* const key : scene.add_keys(fmt::format("of{}-", client->number()), 50)) client->send(verb, *key);
    client->end_batch();
  }
  world.run_for(30ms);
  for (size_t server = 0; take.chooses(0) && server < 3; ++server) scene.servers[server].go_away(5ms);
  scene.release_and_read();
  scene.await_calm();
  scene.finish();
}

// A write that has timed out lands on top of a later set. A gat that has been under way all along must not show that.
void late_write_builds_on_a_later_set(World& world, Take take) {
  conf::Pool pool = pool_on({0});
  pool.timeout = 100ms;
  Scene scene(world, take, config_of(pool));
  const Verb verb = take.chooses(0) ? Verb::incr : Verb::append;
  Hold& late = scene.hold_at(0, scene.first_machine, rules_of(verb).name);
  scene.send(scene.first, verb);
  world.run_for(50ms);
  scene.hold_at(0, scene.first_machine, "gat");
  scene.send(scene.second, Verb::gat);
  scene.send(scene.first, take.chooses(1) ? Verb::ms : Verb::set);
  scene.hold_at(0, scene.first_machine, "delete");
  late.release();
  world.run_for(5ms);
  scene.release_and_read();
  scene.await_calm();
  scene.finish();
}

// A key loses one of two sources, and a write of another key holds up that hand-over. The key's only read of the whole
// warm-up must copy it all the same, and must not undo a write that comes meanwhile.
void read_copies_in_a_slow_hand_over(World& world, Take take) {
  Scene scene(world, take, config_of(pool_on({0})));
  scene.change_to(config_of(pool_on({1})));
  scene.change_to(config_of(pool_on({2})));
  scene.hold_at(0, scene.first_machine, "other");
  scene.second->send(Verb::incr, scene.ledger.add_key("other"));
  scene.second->end_batch();
  if (take.chooses(0)) scene.send(scene.second, take.chooses(1) ? Verb::set : Verb::append);
  scene.servers[1].go_away(1h);
  world.run_for(150ms);
  scene.send_and_hold(Verb::get, take);
  if (take.chooses(2)) scene.send(scene.first, Verb::del);
  scene.holds.back().release();
  world.run_for(30ms);
  require(take.variant != 0 || scene.servers[2].items().find(scene.key.name) != nullptr, "the read made no copy");
  scene.release_and_read();
  scene.servers[1].come_back();
  scene.await_calm();
  scene.read_twice();
  scene.finish();
}

// A pool has the key back from another, and so holds leftovers. It gives the key away again before a read has got to
// its second replica, and keeps no floor for the keys of others.
void key_leaves_its_pool_during_a_read(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  pool.hedge.is_on = take.chooses(0);
  Scene scene(world, take, config_of(pool));
  scene.change_to(config_of(pool, pool_on({2})));
  scene.send(scene.second, Verb::del);
  scene.change_to(config_of(pool));
  scene.send_and_hold(take.chooses(1) ? Verb::gets : Verb::get, take);
  scene.begin_change_to(config_of(pool, pool_on({2})));
  scene.release_and_read();
  scene.finish();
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
      {"late-write-meets-a-successor", 2, late_write_meets_a_successor},
      {"late-increment-meets-a-new-place", 1, late_increment_meets_a_new_place},
      {"slab-moves-in-a-second-outage", 2, slab_moves_in_a_second_outage},
      {"last-replica-fails-after-its-answer", 1, last_replica_fails_after_its_answer},
      {"slab-move-renumbers-a-placeholder", 0, slab_move_renumbers_a_placeholder},
      {"late-write-outlives-a-restart", 1, late_write_outlives_a_restart},
      {"late-shadow-meets-a-new-route", 2, late_shadow_meets_a_new_route, 1, 8},
      {"key-moves-back-during-a-delete", 2, key_moves_back_during_a_delete},
      {"commands-pass-a-bulky-reply", 3, commands_pass_a_bulky_reply},
      {"write-follows-a-hedged-read", 3, write_follows_a_hedged_read},
      {"stalled-replica-catches-up", 1, stalled_replica_catches_up, 1, 4},
      {"overwrite-before", 1, overwrite_before},
      {"overwrite-after", 1, overwrite_after},
      {"write-then-compare", 1, write_then_compare},
      {"no-placeholder", 3, no_placeholder},
      {"touch-both", 3, touch_both},
      {"copy-back", 3, copy_back},
      {"primary-at-once", 1, primary_at_once},
      {"join-unheard", 3, join_unheard},
      {"no-repair", 3, no_repair},
      {"flush-once", 3, flush_once},
      {"unlocked-copy", 3, unlocked_copy},
      {"old-never-overwrite", 2, old_never_overwrite, 1, 1},
      {"counter-runs-out", 1, counter_runs_out},
      {"tokens-of-two-servers-meet", 2, tokens_of_two_servers_meet},
      {"server-under-a-floor-restarts", 1, server_under_a_floor_restarts},
      {"late-delete-meets-a-lock", 2, late_delete_meets_a_lock, 1, 4},
      {"token-reads-take-two-lanes", 0, token_reads_take_two_lanes, 1, 2},
      {"placeholder-outlives-its-process", 1, placeholder_outlives_its_process, 1, 1},
      {"delete-meets-a-crashed-claim", 2, delete_meets_a_crashed_claim, 1, 1},
      {"lock-meets-a-follower-with-no-floor", 1, lock_meets_a_follower_with_no_floor, 1, 1},
      {"slab-moves-under-a-floor", 0, slab_moves_under_a_floor, 1, 1},
      {"first-place-is-full", 1, first_place_is_full, 1, 1},
      {"claim-lands-before-a-delete", 1, claim_lands_before_a_delete, 1, 1},
      {"rings-are-folded-in-an-outage", 0, rings_are_folded_in_an_outage, 1, 5},
      {"warm-ups-end-over-a-full-past", 1, warm_ups_end_over_a_full_past, 1, 4},
      {"late-add-lands-in-a-flush", 0, late_add_lands_in_a_flush, 1, 2},
      {"late-set-lands-within-a-delete", 1, late_set_lands_within_a_delete, 1, 4},
      {"token-read-is-fetched-again", 1, token_read_is_fetched_again, 1, 2},
      {"late-set-follows-a-crash", 2, late_set_follows_a_crash, 1, 4},
      {"takeover-meets-a-claimed-ring", 0, takeover_meets_a_claimed_ring, 1, 3},
      {"touched-item-goes-before-its-refetch", 0, touched_item_goes_before_its_refetch, 1, 2},
      {"copier-meets-a-silent-follower", 0, copier_meets_a_silent_follower, 1, 1},
      {"key-leaves-before-its-repair", 1, key_leaves_before_its_repair, 1, 2},
      {"requests-gather-and-go-on-together", 3, requests_gather_and_go_on_together, 1, 3},
      {"late-write-builds-on-a-later-set", 2, late_write_builds_on_a_later_set, 1, 1},
      {"read-copies-in-a-slow-hand-over", 3, read_copies_in_a_slow_hand_over, 1, 8},
      {"stand-in-restarts-between-two-writes", 1, stand_in_restarts_between_two_writes, 1, 24},
      {"key-leaves-its-pool-during-a-read", 2, key_leaves_its_pool_during_a_read, 1, 4},
      {"primary-restarts-while-a-floor-is-slow", 0, primary_restarts_while_a_floor_is_slow, 1, 4},
      {"primary-restarts-beside-no-floor", 1, primary_restarts_before_its_follower_has_a_floor, 1, 1},
      {"primary-restarts-while-a-ring-is-posted", 0, primary_restarts_while_a_ring_is_posted, 1, 8},
      {"delete-meets-a-repair-cut-short", 0, delete_meets_a_repair_cut_short, 1, 4},
      {"drain-meets-a-takeover", 0, drain_meets_a_takeover, 1, 4},
      {"takeover-inherits-a-debt", 3, takeover_inherits_a_debt, 1, 6},
      {"outage-follows-an-added-server", 0, outage_follows_an_added_server, 1, 4},
      {"fleet-overwrite-before", 1, overwrite_before, 2},
      {"fleet-overwrite-after", 1, overwrite_after, 2},
      {"fleet-write-then-compare", 1, write_then_compare, 2},
      {"fleet-two-tries", 2, two_tries, 2, 1},
      {"fleet-no-placeholder", 3, no_placeholder, 2},
      {"fleet-touch-both", 3, touch_both, 2},
      {"fleet-copy-back", 3, copy_back, 2},
      {"fleet-primary-at-once", 1, primary_at_once, 2},
      {"fleet-join-unheard", 3, join_unheard, 2},
      {"fleet-no-repair", 3, no_repair, 2},
      {"fleet-flush-once", 3, flush_once, 2},
      {"fleet-unlocked-copy", 3, unlocked_copy, 2},
      {"fleet-old-never-overwrite", 3, old_never_overwrite, 2, 1},
      {"fleet-counter-runs-out", 1, counter_runs_out, 2},
      {"fleet-tokens-of-two-servers-meet", 2, tokens_of_two_servers_meet, 2},
      {"fleet-server-under-a-floor-restarts", 1, server_under_a_floor_restarts, 2},
      {"fleet-delete-meets-a-doubt", 0, delete_meets_a_doubt, 2, 6},
      {"fleet-slab-moves-under-a-floor", 0, slab_moves_under_a_floor, 2, 1},
      {"fleet-claim-lands-at-a-new-primary", 0, claim_lands_at_a_new_primary, 2, 4},
      {"fleet-primary-restarts-in-half-a-fleet", 0, primary_restarts_in_half_a_fleet, 2, 2},
      {"fleet-placeholder-has-no-cas", 0, placeholder_has_no_cas, 2, 2},
      {"fleet-late-delete-meets-a-lock", 1, late_delete_meets_a_lock, 2, 4},
      {"fleet-read-meets-a-return", 0, read_meets_a_return, 3},
      {"fleet-one-member-ends-its-warm-up-first", 2, one_member_ends_its_warm_up_first, 3},
      {"fleet-key-moves-back-during-a-delete", 2, key_moves_back_during_a_delete, 2},
      {"fleet-one-member-ejects-first", 2, one_member_ejects_first, 3},
      {"fleet-member-dies-with-its-journal", 1, member_dies_with_its_journal, 3},
      {"fleet-adds-meet-at-two-places", 2, adds_meet_at_two_places, 2},
      {"fleet-add-meets-a-placeholder", 2, add_meets_a_placeholder, 2},
      {"fleet-two-writes-cross-at-the-end-of-a-warm-up", 3, two_writes_cross_at_the_end_of_a_warm_up, 2},
      {"fleet-ring-changes-in-mid-copy", 5, ring_changes_in_mid_copy, 2},
      {"fleet-write-outlasts-a-warm-up", 1, write_outlasts_a_warm_up, 2},
      {"fleet-late-append-lifts-a-leftover", 2, late_append_lifts_a_leftover, 3},
      {"fleet-late-set-meets-a-return", 1, late_set_meets_a_return, 3},
      {"fleet-late-write-outlives-its-member", 0, late_write_outlives_its_member, 3},
      {"fleet-source-is-added-as-its-warm-up-ends", 1, source_is_added_as_its_warm_up_ends, 2},
      {"fleet-member-leaves-during-a-drain", 1, member_leaves_during_a_drain, 3},
      {"fleet-successor-joins-in-an-undrain", 0, successor_joins_in_an_undrain, 3},
      {"fleet-home-in-service-is-displaced", 0, home_in_service_is_displaced, 3},
      {"fleet-member-is-left-behind-unawares", 2, member_is_left_behind_unawares, 3},
      {"fleet-member-returns-with-an-old-view", 2, member_returns_with_an_old_view, 3, 8},
      {"fleet-commands-pass-a-bulky-reply", 3, commands_pass_a_bulky_reply, 2},
      {"fleet-write-follows-a-hedged-read", 3, write_follows_a_hedged_read, 2},
      {"fleet-key-leaves-its-pool-during-a-read", 2, key_leaves_its_pool_during_a_read, 2, 4},
      {"stand-in-is-down-when-the-home-is-drained", 0, stand_in_is_down_when_the_home_is_drained, 1, 1},
      {"lost-cas-awaits-a-displaced-home", 0, lost_cas_awaits_a_displaced_home, 1, 1},
      {"fleet-displaced-home-holds-a-write-up", 1, displaced_home_holds_a_write_up, 2, 1},
      {"fleet-late-add-lands-at-an-ejected-home", 0, late_add_lands_at_an_ejected_home, 2, 2},
      {"fleet-token-read-meets-a-doubt", 2, token_read_meets_a_doubt, 3, 1},
      {"fleet-token-read-passes-an-emptied-stand-in", 1, token_read_passes_an_emptied_stand_in, 3, 1},
      {"fleet-member-is-cut-from-a-new-follower", 0, member_is_cut_from_a_new_follower, 3, 1},
      {"fleet-token-reads-await-the-lease", 2, token_reads_await_the_lease, 2, 4},
      {"fleet-token-read-asks-again", 0, token_read_asks_again, 2, 8},
      {"fleet-flush-outlasts-its-client", 0, flush_outlasts_its_client, 2, 3},
      {"fleet-member-starts-with-other-routes", 1, member_starts_with_other_routes, 3, 1},
      {"fleet-member-starts-with-the-next-route", 0, member_starts_with_the_next_route, 3, 1},
      {"peers-delete-follows-a-newcomer", 0, delete_follows_a_newcomer, 2, 3},
      {"peers-takeover-awaits-a-debt", 0, takeover_awaits_a_debt, 2, 3},
      {"peers-incr-outlasts-the-lease", 0, incr_outlasts_the_lease, 2, 8},
      {"peers-read-meets-a-claim-as-a-warm-up-ends", 0, read_meets_a_claim_as_a_warm_up_ends, 2, 1},
      {"peers-floor-follows-a-slab-move", 0, floor_follows_a_slab_move, 2, 8},
      {"peers-notice-comes-before-its-ring", 0, notice_comes_before_its_ring, 2, 2},
      {"peers-newcomer-meets-the-end-of-a-warm-up", 0, newcomer_meets_the_end_of_a_warm_up, 2, 4},
      {"peers-newcomer-cannot-find-a-removed-server", 0, newcomer_cannot_find_a_removed_server, 2, 1},
      {"peers-newcomer-has-an-earlier-file", 0, newcomer_has_an_earlier_file, 2, 3},
      {"peers-newcomer-meets-a-stuck-set", 2, newcomer_meets_a_stuck_set, 2, 6},
      {"peers-newcomer-meets-a-debt", 1, newcomer_meets_a_debt, 2},
      {"peers-reload-overtakes-the-end-of-a-warm-up", 0, reload_overtakes_the_end_of_a_warm_up, 2},
      {"peers-tokens-outlast-a-change-of-twin-pools", 0, tokens_outlast_a_change_of_twin_pools, 2, 1},
      {"peers-displaced-home-follows-in-another-ring", 2, displaced_home_follows_in_another_ring, 2, 1},
      {"peers-newcomer-reloads-before-it-serves", 1, newcomer_reloads_before_it_serves, 2, 4},
  });
  return kRaces;
}

}  // namespace ketamux::simulation
