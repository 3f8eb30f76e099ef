#include "tests/simulation/peer_races.h"

#include "proxy/notices/board.h"
#include "proxy/protocol/own_keys.h"
#include "tests/simulation/scene.h"

namespace ketamux::simulation {
namespace {

// In a fleet all would have the same layout.
Take with_no_fleet(Take take) {
  take.are_peers = true;
  return take;
}

bool holds_key(Scene& scene, size_t server, const Key& key) {
  return scene.servers[server].items().find(key.name) != nullptr;
}

void reload_one(Scene& scene, Machine& machine, conf::Config next) {
  machine.reload(scene.set_config(std::move(next)), nullptr);
}

conf::Config modula_on_three() {
  conf::Pool pool = pool_on({0, 1, 2});
  pool.ring.distribution = ring::Method::modula;
  pool.warm_up = {};
  return config_of(pool);
}

// Ejects server 2, and gives a key that this moves from server 0 to server 1.
Key& displace_a_key(Scene& scene) {
  Keys keys = scene.add_keys("key", 40);
  scene.write(*scene.first, keys);
  std::erase_if(keys, [&](const Key* each) { return !holds_key(scene, 0, *each); });
  scene.servers[2].go_away(1h);
  scene.await_ejection(2);
  scene.world.run_for(100ms);
  scene.write(*scene.first, keys);
  std::erase_if(keys, [&](const Key* each) { return !holds_key(scene, 1, *each); });
  return *keys.at(0);
}

}  // namespace

// A cas that fails must hide the item, which this one has left as it was.
void lost_cas_awaits_a_displaced_home(World& world, Take take) {
  Scene scene(world, take, modula_on_three());
  Key& displaced = displace_a_key(scene);
  scene.first->send(Verb::gets, displaced);
  scene.first->end_batch();
  scene.await_replies();
  scene.write(*scene.second, {&displaced});

  scene.hold_at(0, scene.first_machine, displaced.name);
  scene.first->send(Verb::cas, displaced);
  scene.first->end_batch();
  world.run_for(10ms);
  for (Path& path : scene.first_machine.paths_to_servers) path.cut_until = world.disturb_until(world.now() + 3s);
  scene.await_replies();
  require(displaced.writes.back()->result == Result::present, "a cas that had lost was failed");
  scene.release();
  scene.servers[2].come_back();
  scene.await_calm();
  scene.finish();
}

// A client leaves while its writes wait for a server that is only their key's home. They must not run long after.
void displaced_home_holds_a_write_up(World& world, Take take) {
  Scene scene(world, take, modula_on_three());
  Key& displaced = displace_a_key(scene);

  scene.hold_at(0, scene.first_machine, displaced.name);
  scene.first->send(Verb::set, displaced);
  if (take.chooses(0)) scene.first->send(Verb::del, displaced);
  scene.first->end_batch();
  world.run_for(10ms);
  scene.first->leave();
  world.run_for(200ms);
  scene.write(*scene.second, {&displaced});
  scene.release();
  world.run_for(50ms);
  require(scene.read(*scene.second, {&displaced}) == 1, "an abandoned delete ran late");
  scene.servers[2].come_back();
  scene.await_calm();
  scene.read(*scene.second, {&displaced});
  scene.finish();
}

// A write clears its key's displaced home. By the other proxy's new file that is a follower, which a read then fills.
void displaced_home_follows_in_another_ring(World& world, Take take) {
  Scene scene(world, with_no_fleet(take), modula_on_three());
  Key& displaced = displace_a_key(scene);
  reload_one(scene, scene.machines.back(), config_of(pool_on({0})));
  world.run_for(150ms);
  const Verb verb = std::array{Verb::set, Verb::del, Verb::incr, Verb::append}[take.variant];
  scene.hold_at(1, scene.first_machine, [&](const Moment& moment) {
    return moment.has_word(rules_of(verb).name) && moment.has_word(displaced.name);
  });
  for (const auto& [client, its_verb] : {std::pair(scene.first, verb), std::pair(scene.second, Verb::get)}) {
    client->send(its_verb, displaced);
    client->end_batch();
    world.run_for(20ms);
  }
  scene.release();
  scene.await_replies();
  scene.read(*scene.second, {&displaced});
  scene.finish();
}

// A proxy freezes past its lease with one read under way and the next unread. A write comes between their turns.
void token_reads_await_the_lease(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  pool.timeout = 100ms;
  Scene scene(world, take, config_of(pool));
  scene.send_and_hold(Verb::mg_c, {.moment = 0});
  scene.first_machine.pause(400ms);
  scene.first->send(Verb::gets, scene.key);
  scene.first->end_batch();
  scene.release();
  world.run_for(399ms);
  scene.hold(scene.key.name, take.moment);
  world.run_for(50ms);
  scene.disarm();
  scene.send(scene.second, Verb::set);
  scene.release_and_read();
  scene.finish();
}

// A proxy freezes past its lease with an incr under way. That must not cost the item that another has stored since.
void incr_outlasts_the_lease(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  pool.timeout = 100ms;
  Scene scene(world, with_no_fleet(take), config_of(pool));
  scene.hold_at(scene.witness.primary_of(scene.key), scene.first_machine, "incr");
  scene.send(scene.first, Verb::incr);
  scene.first_machine.pause(250ms + 20ms * take.moment);
  world.run_for(100ms);
  scene.send(scene.second, Verb::set);
  world.run_for(500ms);
  scene.release();
  scene.await_calm();
  require(scene.read(*scene.second, {&scene.key}) == 1, "an incr that failed has removed its key");
  scene.finish();
}

// Other writes defeat two of a write's fills. The follower might be renumbering, so the third try replaces its item by
// a placeholder. Just then the warm-up is to end, and the primary is contested.
void read_meets_a_claim_as_a_warm_up_ends(World& world, Take take) {
  conf::Pool next = pool_on({1});
  next.warm_up = 500ms;
  Scene scene(world, with_no_fleet(take), config_of(pool_on({0})), {.release = 18});
  scene.change_to(config_of(next));
  world.run_for(200ms);
  scene.ledger.be_strict();
  scene.write(*scene.first, {&scene.key});
  const auto hold_next_fill = [&] {
    return &scene.hold_at(1, scene.first_machine, [&scene, has_claimed = false](const Moment& moment) mutable {
      if (!moment.has_word(scene.key.name)) return false;
      has_claimed = has_claimed || !moment.has_word("cas");
      return has_claimed && moment.has_word("cas");
    });
  };
  Hold* fill = hold_next_fill();
  scene.send(scene.first, Verb::set);
  for (int defeats = 0; defeats < 2; ++defeats) {
    scene.send(scene.second, Verb::set);
    std::exchange(fill, hold_next_fill())->release();
    scene.await(50ms, 1ms, [&] { return fill->is_holding() ? "" : "the write did not try again"; });
  }
  world.run_for(300ms);
  scene.send(scene.second, Verb::get);
  scene.release_and_read();
  scene.finish();
}

// One proxy lays it. The other's readings of the counter are from before the move and from after the new items.
void floor_follows_a_slab_move(World& world, Take take) {
  const auto on = [](std::initializer_list<size_t> servers) {
    conf::Pool pool = pool_on(servers);
    pool.warm_up = {};
    pool.health.interval = 1s;
    return config_of(pool);
  };
  Scene scene(world, with_no_fleet(take), on({0, 1}), {.release = 18, .moves_slabs = true});
  const Keys keys = scene.add_keys("other", 20);
  scene.write(*scene.first, keys);
  scene.change_to(on({0}));
  scene.change_to(on({0, 1}));
  world.run_for(1s + 250ms * take.moment);
  scene.servers[0].move_slab(1ms, 1);
  world.run_for(5ms);
  scene.change_to(on({0}));
  world.run_for(100ms);
  scene.write(*scene.first, keys);
  world.run_for(2s);
  for (ModelClient* const client : {scene.second, scene.first})
    require(scene.read(*client, keys) == keys.size(), "a move from before the floor hides new items");
  scene.finish();
}

// A client's first gets finds a leftover, and asks again after its second has been sent. Writes come between.
void token_read_asks_again(World& world, Take take) {
  const auto on = [](size_t server) {
    conf::Pool pool = pool_on({server});
    pool.warm_up = {};
    return config_of(pool);
  };
  Scene scene(world, take, on(0), {.release = 18});
  scene.change_to(on(1));
  scene.change_to(on(0));
  world.run_for(100ms);
  Hold& removal = scene.hold_at(0, scene.first_machine, "md");
  scene.send(scene.first, Verb::gets);
  scene.send(scene.second, Verb::set);
  scene.send(scene.first, Verb::gets);
  scene.hold(scene.key.name, take.moment);
  removal.release();
  world.run_for(30ms);
  scene.disarm();
  scene.send(scene.second, Verb::set);
  scene.release_and_read();
  scene.finish();
}

// Another proxy writes the key at its stand-in and works off its journal. Only then does the add run at the home.
void late_add_lands_at_an_ejected_home(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1});
  pool.timeout = 20ms;
  Scene scene(world, take, config_of(pool));
  const size_t home = holds_key(scene, 0, scene.key) ? 0 : 1;
  scene.send(scene.first, Verb::del);
  scene.send_and_hold(Verb::add, {.moment = 0});
  for (Machine& machine : scene.machines)
    machine.paths_to_servers[home].cut_until = world.disturb_until(world.now() + 400ms);
  scene.await_ejection(home);
  world.run_for(100ms);
  scene.send(scene.second, Verb::set);
  world.run_for(1500ms);
  scene.release();
  scene.await_calm();
  scene.read_twice();
  scene.finish();
}

// A write has run at the primary alone, and one proxy has it in doubt. The primary answers all else, so that proxy must
// not give the follower's older value with a token.
void token_read_meets_a_doubt(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1}, 2);
  pool.timeout = 20ms;
  Scene scene(world, take, config_of(pool));
  const bool is_harmless = take.chooses(1);
  scene.hold(is_harmless ? "incr" : "replace", 1);
  scene.send(scene.first, is_harmless ? Verb::incr : Verb::replace);
  world.run_for(200ms);
  const Hold& at_follower = scene.hold_at(1 - scene.witness.primary_of(scene.key), scene.first_machine, scene.key.name);
  const size_t hits = scene.first->hits();
  scene.send(scene.first, take.chooses(0) ? Verb::gets : Verb::mg_c);
  require(!at_follower.is_holding(), "a token was read at a follower while the primary answered");
  require(scene.first->hits() - hits == (is_harmless ? 1 : 0), "a doubt hid too much or too little");
  scene.release();
  scene.await_calm();
  scene.finish();
}

// A set and a removal have run at the stand-in, and neither has reached the returned home. Its item was good for token
// reads until one had seen the set's.
void token_read_passes_an_emptied_stand_in(World& world, Take take) {
  Scene scene(world, take, config_of(pool_on({0, 1})));
  const size_t home = scene.witness.primary_of(scene.key);
  scene.servers[home].go_away(1h);
  scene.await_ejection(home);
  scene.servers[home].come_back();
  scene.await_calm();
  ModelClient& reader = scene.machines.front().add_client();
  scene.send(&reader, Verb::gets);
  require(reader.hits() == 1, "a token read missed the item of a returned home");

  const auto is_fill = [&](const Moment& moment) {
    return moment.has_word(scene.key.name) && (moment.has_word("cas") || moment.has_word("md"));
  };
  scene.hold_at(home, scene.first_machine, is_fill);
  scene.send(scene.first, Verb::set);
  scene.send(&reader, Verb::gets);
  scene.hold_at(home, scene.machines.back(), is_fill);
  take.chooses(0) ? scene.send(scene.second, Verb::touch, {.lifetime = -1}) : scene.send(scene.second, Verb::del);
  scene.send(&reader, Verb::gets);
  require(reader.hits() == 2, "a token read went back to an older item");
  scene.release_and_read();
  scene.finish();
}

// A flush_all puts each board back as it was a moment before. So a notice that is posted next can name a ring which is
// not there, until its owner has read the board again. That must cost no hit.
void notice_comes_before_its_ring(World& world, Take take) {
  Scene scene(world, with_no_fleet(take), config_of(pool_on({0})));
  scene.ledger.be_strict();
  scene.write(*scene.first, {&scene.key});
  const auto board = [&]() -> std::string& { return scene.servers[0].items().find(protocol::kBoardKey)->value; };
  std::string restored;
  scene.hold_at(0, scene.first_machine, [&](const Moment& moment) {
    if (!moment.has_word("append") || !moment.has_word(protocol::kBoardKey)) return false;
    const std::string before = std::exchange(restored, board());
    if (before.empty() || board().find("\nB ", before.size() - 1) == std::string::npos) return false;
    const std::string whole = std::exchange(board(), before);
    for (const notices::Line& line : notices::Board::parse(whole).lines) {
      if (line.kind == notices::Kind::notice) board() += line.whole;
    }
    return true;
  });
  reload_one(scene, scene.first_machine, config_of(pool_on({0, 1})));
  for (int reads = 0; reads < 5; ++reads) scene.send(scene.second, Verb::get);
  scene.release();
  scene.change_to(config_of(pool_on({0, 1})));
  scene.read_twice();
  scene.finish();
}

// It begins its own warm-up from a ring whose source the other proxy is just leaving.
void newcomer_meets_the_end_of_a_warm_up(World& world, Take take) {
  const auto copying_to = [](std::initializer_list<size_t> servers) {
    conf::Pool pool = pool_on(servers);
    pool.move_rate = conf::Pool().move_rate;
    pool.warm_up = 300ms;
    return config_of(pool);
  };
  Scene scene(world, with_no_fleet(take), copying_to({0}));
  scene.ledger.be_strict();
  const Keys keys = scene.add_keys("key", 20);
  scene.write(*scene.first, keys);
  scene.first_machine.stop([] {}, false);
  world.run_for(100ms);
  reload_one(scene, scene.machines.back(), copying_to({0, 1}));
  reload_one(scene, scene.first_machine, copying_to({0, 1, 2}));
  world.run_for(200ms);
  for (const size_t server : {0, 1}) {
    scene.hold_at(server, scene.first_machine, [](const Moment& moment) {
      return moment.has_word(protocol::kBoardKey) && (moment.has_word("append") || moment.has_word("cas"));
    });
  }
  scene.first_machine.start();
  world.run_for(150ms + 50ms * take.moment);
  scene.release();
  scene.await_start();
  world.run_for(100ms);
  scene.change_to(copying_to({0, 1, 2}));
  scene.second->retrieve(Verb::gats, keys);
  scene.second->end_batch();
  scene.await_moves();
  scene.read(*scene.second, keys);
  scene.finish();
}

// The addresses that the other proxy has posted lead nowhere from here, and are too many to be ejected on the
// newcomer's word. It must go on without those sources.
void newcomer_cannot_find_a_removed_server(World& world, Take take) {
  conf::Pool next = pool_on({2});
  next.warm_up = 1h;
  Scene scene(world, with_no_fleet(take), config_of(pool_on({0, 1, 2, 3})));
  const Keys keys = scene.add_keys("key", 20);
  scene.write(*scene.first, keys);
  scene.first_machine.stop([] {}, false);
  world.run_for(100ms);
  world.count(Event::holds);
  for (const size_t server : {0, 1, 3})
    scene.first_machine.paths_to_servers[server].cut_until = world.disturb_until(world.now() + 4s);
  scene.change_to(config_of(next));
  scene.first_machine.start();
  world.run_for(2s);
  ModelClient& client = scene.first_machine.add_client();
  scene.write(client, keys);
  require(scene.read(client, keys) == keys.size(), "a server that was never found kept its keys from being cached");
  scene.read(*scene.second, keys);
  scene.await_calm();
  scene.finish();
}

// The copier has filled a server that the newcomer's file lacks. So the newcomer must keep the warm-up that it has from
// its state, though that has lasted long enough.
void newcomer_has_an_earlier_file(World& world, Take take) {
  const auto copying_to = [](size_t server) {
    conf::Pool pool = pool_on({server});
    pool.move_rate = conf::Pool().move_rate;
    pool.warm_up = 600ms;
    return config_of(pool);
  };
  Scene scene(world, with_no_fleet(take), copying_to(0));
  scene.ledger.be_strict();
  scene.write(*scene.first, {&scene.key});
  reload_one(scene, scene.first_machine, copying_to(1));
  world.run_for(100ms);
  scene.first_machine.stop([] {});
  world.count(Event::holds);
  world.run_for(600ms);
  reload_one(scene, scene.machines.back(), copying_to(2));
  world.run_for(100ms + 100ms * take.moment);
  scene.first_machine.start();
  scene.await_start();
  world.run_for(100ms);
  scene.change_to(copying_to(2));
  scene.await_moves();
  scene.read(*scene.second, {&scene.key});
  scene.finish();
}

// One proxy claims the end of a warm-up, so writes remove their keys from the source instead of updating them. The
// other's reload comes first, and gives that server its keys back.
void reload_overtakes_the_end_of_a_warm_up(World& world, Take take) {
  const auto with_spare = [](std::optional<size_t> server) {
    conf::Pool pool = pool_on({0, 1}, 2);
    if (server) pool.backends[*server].is_spare = true;
    pool.move_rate = conf::Pool().move_rate;
    pool.warm_up = 1ms;  // so that it ends as soon as the copier is done
    return config_of(pool);
  };
  Scene scene(world, with_no_fleet(take), with_spare(std::nullopt));
  const Keys keys = scene.add_keys("key", 10);
  scene.ledger.be_strict();
  scene.write(*scene.first, keys);
  scene.change_to(with_spare(1));
  world.run_for(4ms * take.moment);
  for (const size_t server : {0, 1}) scene.hold_at(server, scene.machines.back(), protocol::kBoardKey);
  reload_one(scene, scene.machines.back(), with_spare(0));
  world.run_for(100ms);
  for (Key* const key : keys) {  // those whose primary is the source have to wait
    ModelClient& client = scene.first_machine.add_client();
    client.store(Verb::set, *key);
    client.end_batch();
  }
  world.run_for(20ms);
  scene.release();
  scene.await_replies();
  scene.change_to(with_spare(0));
  scene.await_moves();
  scene.read(*scene.second, keys);
  scene.finish();
}

// Pools over the same servers go on from each other's rings. No key of either has come from another pool by that.
void tokens_outlast_a_change_of_twin_pools(World& world, Take take) {
  const auto twins_on = [](std::initializer_list<size_t> servers) {
    return config_of(pool_on(servers), pool_on(servers));
  };
  Scene scene(world, with_no_fleet(take), twins_on({0}));
  const Keys keys{&scene.key, &scene.ledger.add_key("other")};
  scene.ledger.be_strict();
  scene.write(*scene.first, keys);
  scene.first->retrieve(Verb::gets, keys);
  scene.first->end_batch();
  scene.await_replies();
  scene.change_to(twins_on({0, 1}));
  scene.await_calm();
  for (Key* const key : keys) scene.first->send(Verb::cas, *key);
  scene.first->end_batch();
  scene.await_replies();
  scene.finish();
}

// A lone proxy's set is stuck on its way to the follower when a second proxy comes: a client's, or a copy for a server
// with no CAS. The newcomer builds on the value. Then the set lands, and the follower is all that is left.
void newcomer_meets_a_stuck_set(World& world, Take take) {
  conf::Pool pool = short_timeout_pool_on({0}, 2);
  Scene scene(world, with_no_fleet(take), config_of(pool));
  scene.first_machine.stop([] {});
  const bool is_copy = take.chooses(1);
  scene.servers[1].start({.has_cas = !is_copy});
  pool.backends = pool_on({0, 1}).backends;
  world.run_for(500ms);
  scene.change_to(config_of(pool));
  const auto is_set = [&](const Moment& moment) { return moment.has_word("set") && moment.has_word(scene.key.name); };
  const Hold& stuck = scene.hold_at(1, scene.machines.back(), is_set);
  scene.send(scene.second, is_copy ? Verb::get : Verb::set);
  require(stuck.is_holding(), "no set went to the follower");
  world.run_for(20ms * take.moment);
  scene.first_machine.start();
  scene.await_start();
  ModelClient& client = scene.first_machine.add_client();
  world.run_for(take.chooses(0) ? 1s : 100ms);  // a debt that is not paid within a lease gives way to a floor
  scene.send(&client, Verb::incr);
  scene.await_replies();
  scene.servers[0].go_away(100ms);
  scene.release();
  world.run_for(1ms);
  scene.read(client, {&scene.key});
  scene.await_calm();
  scene.read(client, {&scene.key});
  scene.finish();
}

// The copier is done, and the lone proxy still has a debt with the new owner, which may be unpaid. Writes that leave
// that follower out would be lost at the end of the warm-up.
void newcomer_meets_a_debt(World& world, Take take) {
  conf::Pool pool = pool_on({0, 1});
  pool.backends[1].is_spare = true;
  pool.move_rate = conf::Pool().move_rate;
  pool.warm_up = take.chooses(0) ? 250ms : 100ms;  // it is due to end during the writes
  pool.timeout = take.chooses(0) ? 100ms : 1s;     // a debt stays open for a tenth of the lease, which is twice this
  pool.health.failures = 100;
  Scene scene(world, with_no_fleet(take), config_of(pool));
  Machine& lone = scene.machines.back();
  const Keys keys = scene.add_keys("other", 40);
  scene.write(*scene.second, keys);
  scene.first_machine.stop([] {});
  world.run_for(5ms);
  lone.proxy->set_drained("0", true);
  world.run_for(85ms + 1ms * take.moment);
  world.count(Event::holds);
  if (take.chooses(0)) {
    scene.hold_at(1, lone, scene.key.name);
    scene.write(*scene.second, {&scene.key});
  }
  scene.first_machine.start();
  for (Key* const key : keys) {
    scene.second->store(Verb::set, *key);
    scene.second->end_batch();
    world.run_for(500us);
  }
  scene.await_replies();
  scene.release();
  scene.await_start();
  world.run_for(2s);
  require(scene.read(*scene.second, keys) == keys.size(), "a write left the new owner out, and was never copied there");
  lone.proxy->end_all_drains();
  scene.await_calm();
  scene.finish();
}

// A lone proxy has deleted the key at a follower, since the primary has a write of it in doubt. When a second proxy
// comes, the primary leads again, and a delete must not tell of the item that it still has.
void delete_follows_a_newcomer(World& world, Take take) {
  const conf::Pool pool = short_timeout_pool_on({0, 1}, 2);
  Scene scene(world, with_no_fleet(take), config_of(pool));
  Machine& lone = scene.machines.back();
  const size_t primary = scene.witness.primary_of(scene.key);
  scene.first_machine.stop([] {});
  world.run_for(100ms);
  scene.hold_at(primary, lone, "incr");
  scene.send(scene.second, Verb::incr);
  scene.await_replies();
  scene.send(scene.second, Verb::del);
  // The workers adopt the first view for two proxies when this write has ended, and the next view is late.
  Hold& hand_over = scene.hold_at(1 - primary, lone, "other");
  ModelClient& slow = lone.add_client();
  slow.send(Verb::incr, scene.ledger.add_key("other"));
  slow.end_batch();
  scene.first_machine.start();
  world.run_for(30ms + 10ms * take.moment);
  lone.control().pause(50ms);
  hand_over.release();
  scene.send(scene.second, Verb::del);
  scene.release();
  scene.await_start();
  scene.await_calm();
  scene.finish();
}

// A write waits for the end of its proxy's debt, and a takeover waits for that write. The debt must be paid meanwhile,
// or all that the server holds counts as absent.
void takeover_awaits_a_debt(World& world, Take take) {
  const conf::Pool pool = short_timeout_pool_on({0});
  Scene scene(world, with_no_fleet(take), config_of(pool));
  Machine& lone = scene.machines.back();
  scene.first_machine.stop([] {});
  world.run_for(100ms);
  scene.hold_at(0, lone, "other");
  Key& other = scene.ledger.add_key("other");
  for (int sets = 0; sets < 2; ++sets) scene.write(*scene.second, {&other});  // the first may yet undo the second
  scene.first_machine.start();
  world.run_for(30ms + 20ms * take.moment);
  scene.send(scene.second, Verb::incr);
  lone.take_over();
  world.run_for(5ms);
  scene.release();
  scene.await_replies();
  scene.await_calm();
  require(scene.read(*scene.second, {&scene.key}) == 1, "a takeover kept a debt from being paid");
  scene.finish();
}

// It has given out no tokens and stored no items, but the other proxy has, which then takes its ring.
void newcomer_reloads_before_it_serves(World& world, Take take) {
  conf::Pool next = pool_on({1});
  if (take.chooses(0)) next.warm_up = {};
  Scene scene(world, with_no_fleet(take), config_of(pool_on({0})));
  if (!take.chooses(0)) scene.rule_out_losses();
  scene.write(*scene.second, Keys(30 + take.moment, &scene.key));
  scene.send(scene.second, Verb::gets);
  scene.first_machine.stop([] {}, false);
  world.run_for(100ms);
  world.count(Event::holds);
  scene.machines.back().control().pause(300ms);
  conf::Pool unheard_of = pool_on({0});
  unheard_of.on_failure = conf::OnFailure::fail;
  reload_one(scene, scene.first_machine, config_of(unheard_of));
  scene.first_machine.start();
  world.run_for(100ms);
  reload_one(scene, scene.first_machine, config_of(next));
  scene.await_start();
  world.run_for(100ms);
  scene.change_to(config_of(next));
  scene.first = &scene.first_machine.add_client();
  scene.read_twice();
  for (int round = 0; round < 80; ++round) {
    scene.write(*scene.first, {&scene.key});
    scene.second->send(Verb::cas, scene.key);
    scene.second->end_batch();
    scene.await_replies();
  }
  scene.finish();
}

}  // namespace ketamux::simulation
