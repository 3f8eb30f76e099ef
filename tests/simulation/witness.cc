#include "tests/simulation/witness.h"

#include <algorithm>
#include <charconv>

#include "proxy/pool/view/view.h"
#include "tests/simulation/configs.h"
#include "tests/simulation/heap.h"
#include "tests/simulation/lifetimes.h"
#include "tests/simulation/stage.h"

namespace ketamux::simulation {
namespace {

constexpr auto kBetweenLooks = 10ms;
// For a proxy that runs to learn that a fault is over, or to finish what it has begun.
constexpr auto kTimeToNotice = 30ms;
// A slab move spoils all CAS numbers up to the next probe.
constexpr auto kTimeToProbe = 200ms;
// Before a write is refused as busy.
constexpr auto kLeastKeyWait = 300ms;

constexpr unsigned kUpset = Trouble::comeback | Trouble::new_token;

// One that failed and was not overwritten, and of whose key no process knows any more.
bool has_forgotten_write(const Key& key) {
  return std::ranges::any_of(key.writes, [&](const Operation* write) {
    return write->result == Result::failed && write->settled == kNever &&
           std::ranges::none_of(key.writes,
                                [&](auto* later) { return later->is_confirmed_change() && precedes(*write, *later); });
  });
}

bool are_ends_alike(const Operation& origin, Time item_ends, Time copy_ends, Time now) {
  return item_ends == kNever ? copy_ends == kNever : copy_ends <= latest_end_of_copy(origin, item_ends, now);
}

const Item* if_believed(const Item* item, const KeyPlace& place) {
  if (item == nullptr || !starts_with_digit(item->value)) return nullptr;
  const bool may_be_leftover =
      place.floor != 0 && (!place.last_old || item->cas <= *place.last_old || item->was_renumbered);
  return may_be_leftover ? nullptr : item;
}

std::string summary_of(std::string value) {
  std::erase(value, 'x');
  return value;
}

}  // namespace

Witness::Witness(Stage& stage) : stage_(stage), world_(stage.world), last_look_(world_.now()) {
  stage.ledger.on_key = [this](Key& key) {
    Watched& watched = watched_.emplace_back(Watched{key});
    for (size_t machine = 0; machine < views_.size(); ++machine) route(watched, machine);
    // The key is new, but its primary is just changing.
    if (!watched.is_agreed)
      hold_open(watched, moving, true,
                {world_.now(), {}, Trouble::promotion | Trouble::undoing | kUpset | loss_if_allowed(), "views differ"});
  };
  stage.ledger.on_end = [this](Operation& operation) { note_end(operation); };
  keep_looking();
}

void Witness::keep_looking() {
  world_.after(kBetweenLooks, [this] {
    look();
    keep_looking();
  });
}

unsigned Witness::loss_if_allowed() const { return stage_.ledger.allows_losses() ? Trouble::loss : 0; }

void Witness::note_view(size_t machine, const pool::View& view) {
  const HeapCharge charge(false);
  views_.resize(std::max(views_.size(), machine + 1));
  // A process that starts is compared with one that is running, or else with the last that was.
  const auto running = std::ranges::find_if(views_, [](const auto& each) { return each != nullptr; });
  const size_t model = views_[machine] ? machine : running != views_.end() ? running - views_.begin() : last_ended_;
  const bool is_news = !views_[machine] || !routes_alike(*views_[machine], view);
  views_[machine] = std::make_shared<pool::View>(view);
  last_unsteady_ = world_.now();
  const auto is_alone = [](const auto& each) {
    return each && std::ranges::any_of(each->pools, [](const auto& pool) { return pool->standing->is_alone; });
  };
  has_lone_proxy_ = !stage_.expectations.has_several_proxies || std::ranges::any_of(views_, is_alone);
  if (!is_news) return;
  ever_used_ |= servers_in(view);
  for (Watched& watched : watched_) {
    watched.places.resize(views_.size());
    watched.places[machine] = watched.places[model];
    route(watched, machine);
  }
}

void Witness::route(Watched& watched, size_t machine) {
  if (!views_[machine]) return;
  watched.places.resize(views_.size());
  std::vector<Place>& before = watched.places[machine];
  const auto [routed, is_disputed] = routing_in(*views_[machine], watched.key.name);
  watched.disputed_by[machine] = is_disputed;
  const auto is_same = [this](const KeyPlace& old, const KeyPlace& now) {
    return (old.id == now.id || stage_.expectations.has_several_proxies) && old.server == now.server &&
           old.is_contested == now.is_contested && (old.floor == now.floor || now.floor == 0);
  };
  const bool is_unchanged = std::ranges::equal(before, routed, is_same);
  const bool keeps_primary = !before.empty() && !routed.empty() && is_same(before[0], routed[0]);
  // A floor that has hidden its item ends when the server is found empty.
  if (keeps_primary && before[0].floor != routed[0].floor) watched.primary_lost_at = world_.now();
  std::vector<Place> after;
  ServerSet servers;
  for (const KeyPlace& place : routed) {
    const auto old = std::ranges::find_if(before, [&](const Place& each) { return is_same(each, place); });
    after.push_back(old != before.end() ? old->carried_to(place) : Place{place});
    servers.set(place.server);
  }
  if (!is_unchanged) {
    const Time now = world_.now();
    watched.is_changing = true;
    if (!keeps_primary && !before.empty()) note_new_primary(watched, before[0], after);
    if (machine == 0)
      watched.key.troubles.push_back(
          {now, now, 0, kPlaces, servers, after.empty() ? std::nullopt : std::optional(after[0].server)});
  }
  if (!after.empty()) watched.primaries.set(after[0].server);
  before = std::move(after);
  // Such a floor may be over before the next look.
  if (stage_.expectations.has_several_proxies && !before.empty() && !before[0].last_old)
    watched.key.troubles.push_back(
        {world_.now(), world_.now() + kBetweenLooks, kUpset | loss_if_allowed(), "no sure CAS"});
  watched.servers |= servers;
  sum_up_places(watched);

  hold_open(watched, disputed, watched.disputed_by.any(),
            {world_.now(), {}, kUpset | Trouble::delay | loss_if_allowed(), "disputed"});

  // An item that nobody changed is found again when its home returns. While the stand-in has none, a lone proxy even
  // makes the home the primary.
  if (has_lone_proxy_) watched.primaries |= watched.returned_homes;
  if (watched.returned_homes.any()) watched.primary_lost_at = world_.now();
  hold_open(watched, home_is_back, watched.returned_homes.any(),
            {world_.now(),
             {},
             has_lone_proxy_ ? kUpset | Trouble::promotion : kUpset,
             "a stand-in leads",
             watched.returned_homes});
}

void Witness::note_new_primary(Watched& watched, const Place& before, const std::vector<Place>& after) {
  const Time now = world_.now();
  watched.primary_lost_at = now;
  // The overflow that asked for a new floor may have come after the last look.
  const bool has_new_floor = !after.empty() && after[0].server == before.server;
  const unsigned loss = !after.empty() && after[0].is_filled ? 0 : loss_if_allowed();
  hold_open(watched, moving, true,
            {has_new_floor ? now - kBetweenLooks : now, now, Trouble::promotion | Trouble::undoing | kUpset | loss,
             "new primary or floor at", after.empty() ? ServerSet() : ServerSet().set(after[0].server)});
}

void Witness::sum_up_places(Watched& watched) const {
  const std::vector<Place>* first = nullptr;
  watched.floored = watched.floored_without_cas = watched.returned_homes = {};
  watched.is_unplaced = false;
  watched.is_agreed = true;
  for (size_t machine = 0; machine < watched.places.size(); ++machine) {
    if (!views_[machine]) continue;
    const std::vector<Place>& places = watched.places[machine];
    if (first == nullptr) first = &places;
    watched.is_agreed = watched.is_agreed && std::ranges::equal(places, *first, {}, &Place::server, &Place::server);
    watched.is_unplaced = watched.is_unplaced || places.empty();
    for (const Place& place : places) {
      if (place.floor != 0) watched.floored.set(place.server);
      const bool is_home = !place.is_stand_in || (place.is_acting_home && !places[0].is_acting_home);
      if (places[0].is_stand_in && place.is_owner && is_home) watched.returned_homes.set(place.server);
      if (!place.last_old) watched.floored_without_cas.set(place.server);
    }
  }
}

// It forgets which keys it has cleared under a floor.
void Witness::note_end_of_process(size_t machine, bool is_crash, bool keeps_journals) {
  const Time now = world_.now();
  if (is_crash || stage_.expectations.has_several_proxies) {
    for (Loose& loose : loose_) loose.is_orphan = loose.is_orphan || loose.write->machine == machine;
  }
  // Only its journal knew of a failed write, unless the debt had been posted.
  for (const Loose& loose : loose_) loose.write->hides_older = loose.write->hides_older && keeps_journals;
  if (machine < views_.size() && std::exchange(views_[machine], nullptr)) last_ended_ = machine;
  for (Watched& watched : watched_) {
    if (watched.floored.any()) watched.key.troubles.push_back({now, now, kUpset | loss_if_allowed(), "a process ends"});
    watched.disputed_by.reset(machine);
    sum_up_places(watched);
  }
}

void Witness::note_stored(size_t server, std::string_view key, std::string_view body) {
  // A claim can be held up until its follower has been promoted, and only the member that sent it knows.
  if (stage_.expectations.has_several_proxies && failing_[server] && body.starts_with("ketamux:"))
    if (const Key* const known = stage_.ledger.find_key(key);
        known != nullptr && watched_[known->number].primaries[server])
      watched_[known->number].key.troubles.push_back({world_.now(), world_.now() + 3s, Trouble::phantom, "late claim"});
  const bool is_append = body.starts_with('+');
  uint64_t number = 0;
  if (std::from_chars(body.begin() + (is_append ? 1 : 0), body.end(), number).ec != std::errc()) return;
  if (Operation* const write = stage_.ledger.find(is_append ? number : number / kIncrements))
    write->reached_a_server = true;
}

void Witness::note_eviction(size_t server, std::string_view key) {
  if (const Key* const known = stage_.ledger.find_key(key))
    note_mishap(watched_[known->number], server, {.allows = Trouble::loss, .what = "evicted at"});
}

void Witness::note_renumbering(size_t server, std::string_view key) {
  if (const Key* const known = stage_.ledger.find_key(key))
    note_mishap(watched_[known->number], server, {.allows = Trouble::new_token, .what = "renumbered at"});
}

// One memcached, too, counts from the start again, so a token from before a restart can fit by chance.
void Witness::note_restart(size_t server) {
  for (Watched& watched : watched_) {
    note_mishap(watched, server, {.allows = loss_if_allowed(), .what = "restart of"});
    if (watched.earlier_primaries[server] || watched.primaries[server])
      watched.key.troubles.push_back({world_.now(), world_.now(), Trouble::old_token, "a new counter"});
    for (std::vector<Place>& places : watched.places) {
      for (Place& place : places) place.has_restarted |= place.server == server && place.process;
    }
  }
}

// A lone proxy passes over a primary that has restarted, while the view that says so may still wait for a slow board.
bool Witness::may_lead(const Watched& watched, size_t server) const {
  const auto is_next = [server](const std::vector<Place>& places) {
    const auto next = std::ranges::find(places, false, &Place::has_restarted);
    return next != places.begin() && next != places.end() && next->server == server;
  };
  return watched.primaries[server] || (has_lone_proxy_ && std::ranges::any_of(watched.places, is_next));
}

// At a follower it allows nothing, unless that is promoted before it is filled again.
void Witness::note_mishap(Watched& watched, size_t server, const Trouble& trouble) {
  if (!watched.servers[server]) return;
  const Time now = world_.now();
  const unsigned allows = may_lead(watched, server) ? trouble.allows : 0;
  watched.key.troubles.push_back({now, now, allows, trouble.what, ServerSet().set(server)});
  if ((allows & Trouble::loss) != 0) watched.primary_lost_at = now;
  unfill(watched, ServerSet().set(server));
}

void Witness::unfill(Watched& watched, ServerSet servers) {
  for (std::vector<Place>& places : watched.places) {
    for (Place& place : places) {
      if (!servers[place.server]) continue;
      place.is_filled = false;
      place.since = std::max(place.since, world_.now());
    }
  }
}

// It does not reach all servers at once, so an item that is stored meanwhile can be lost at its primary alone.
void Witness::note_flush() {
  for (Watched& watched : watched_) watched.primary_lost_at = world_.now();
}

void Witness::note_end(Operation& operation) {
  const Effect effect = operation.effect();
  if (operation.result == Result::refused) return;
  if (operation.key == nullptr) {
    add_for_keys_of(operation, {operation.sent, operation.ended, Trouble::loss | kUpset, "flush_all"});
    note_flush();
  }
  if (!operation.is_answered()) {
    if (effect == Effect::reads) return;
    if (!stage_.expectations.has_several_proxies && !operation.was_abandoned) operation.fenced = operation.ended;
    ServerSet servers = operation.key != nullptr ? watched_[operation.key->number].servers : ever_used_;
    for (size_t i = 0; operation.key != nullptr && i < kServers; ++i)
      servers[i] = servers[i] || watched_[operation.key->number].left_at[i] >= operation.sent;
    // A member whose journal overflows forgets the keys of its failed writes, as one that crashes does.
    const bool may_be_forgotten =
        stage_.expectations.has_several_proxies && stage_.config().limits.journal < kRoomyJournal;
    return loose_.push_back(
        {.write = &operation, .servers = servers, .quiet_since = world_.now(), .is_orphan = may_be_forgotten});
  }
  if (operation.key != nullptr) note_fills(operation);
}

// A write fills every place. A plain read fills the key's owner, if it has only one.
void Witness::note_fills(const Operation& operation) {
  Watched& watched = watched_[operation.key->number];
  const bool is_read = operation.effect() == Effect::reads;
  if (is_read && (rules_of(operation.verb).gives_token || stage_.ledger.near_ttl_of(watched.key) != Duration())) return;
  if (is_read && operation.result != Result::done) return;
  if (stage_.config().limits.memory < conf::Limits().memory) return;  // a copy is given up if there is no room for it
  for (std::vector<Place>& places : watched.places) {
    if (is_read && std::ranges::count(places, true, &Place::is_owner) != 1) continue;
    for (Place& place : places) {
      if (place.is_filled || place.is_contested || watched.open[disputed] || place.since >= operation.sent ||
          (is_read && !place.is_owner))
        continue;
      place.is_filled =
          stage_.servers[place.server].personality().has_cas && !watched.key.met(Trouble::loss, operation.sent, kNever);
    }
  }
}

void Witness::add_for_keys_of(const Operation& write, const Trouble& trouble) {
  const auto add = [&](Key& key) {
    const auto is_continued = [&](const Trouble& each) {
      return each.what == trouble.what && each.allows == trouble.allows && each.to >= trouble.from;
    };
    const auto last = std::find_if(key.troubles.rbegin(), key.troubles.rend(), is_continued);
    if (last == key.troubles.rend()) return key.troubles.push_back(trouble);
    last->from = std::min(last->from, trouble.from);
    last->to = std::max(last->to, trouble.to);
  };
  if (write.key != nullptr) return add(*write.key);
  for (Key& key : stage_.ledger.keys()) add(key);
}

void Witness::look() {
  const Time now = world_.now();
  is_steady_ = true;
  behind_.reset();
  ServerSet cut;
  for (Machine& machine : stage_.machines) {
    if (!machine.proxy) continue;
    const auto was_paused = [&](const Thread& thread) { return thread.paused_until() + 1ms >= last_look_; };
    is_steady_ = is_steady_ && machine.proxy->is_settled() && !was_paused(machine.control()) &&
                 std::ranges::none_of(machine.workers(), was_paused);
    if (!machine.proxy->is_serving()) last_without_lease_ = now;
    behind_ |= machine.proxy->servers_behind();
    // One that is left alone gives up the keys in doubt, and its crash then costs their whole server.
    if (stage_.expectations.has_several_proxies && has_lone_proxy_ && machine.proxy->has_doubts())
      stage_.ledger.allow_losses();
    for (size_t i = 0; i < kServers; ++i) cut[i] = cut[i] || machine.paths_to_servers[i].cut_until >= last_look_;
  }
  if (!is_steady_) last_unsteady_ = now;
  const Duration timeout = std::ranges::min(stage_.config().pools, {}, &conf::Pool::timeout).timeout;
  for (size_t i = 0; i < kServers; ++i) {
    const ModelServer& server = stage_.servers[i];
    // A proxy that stands still learns nothing.
    failing_[i] = server.failing_until(timeout - kBetweenLooks) + kTimeToNotice >= last_look_ || cut[i] ||
                  (failing_[i] && !is_steady_);
    Time& distrusted = distrusted_until_[i];
    if (server.renumbering_until() >= last_look_ || (renumbering_[i] && (failing_[i] || !is_steady_)))
      distrusted = now + kTimeToProbe;
    renumbering_[i] = now < distrusted;
  }
  // The first look that finds no trouble closes every condition.
  const bool is_quiet = (failing_ | behind_ | renumbering_).none();
  for (Watched& watched : watched_) {
    if (!is_quiet || !was_quiet_ || watched.is_changing || watched.is_unplaced || watched.floored_without_cas.any() ||
        watched.open[unreliable])
      look_at(watched);
  }
  was_quiet_ = is_quiet;
  std::erase_if(loose_, [this](Loose& loose) { return look_at(loose); });
  last_look_ = now;
}

void Witness::look_at(Watched& watched) {
  const unsigned loss = kUpset | loss_if_allowed();
  const auto hold = [&](Condition condition, ServerSet servers, unsigned allows, std::string_view what) {
    if (servers.any() || watched.open[condition])
      hold_open(watched, condition, servers.any(), {last_look_, {}, allows, what, servers});
  };
  // Each proxy has its own notes of the keys that it has cleared, and only as many as its journal has room for.
  const bool lacks_notes = stage_.expectations.has_several_proxies || stage_.config().limits.journal < kRoomyJournal;
  const ServerSet unsure = (lacks_notes ? watched.floored_without_cas : ServerSet()) | (watched.floored & renumbering_);
  const ServerSet troubled = watched.servers & (failing_ | behind_ | unsure);
  const ServerSet primaries = watched.primaries;
  // A lone proxy promotes a follower at once, without a new view.
  const unsigned failover = has_lone_proxy_ && watched.servers.count() > 1 ? Trouble::promotion : 0;
  if (failover != 0 && (primaries & troubled).any()) watched.earlier_primaries |= watched.servers;
  hold(failing, primaries & failing_, loss | failover | Trouble::undoing | Trouble::delay, "fault at");
  hold(follower_failing, troubled & ~primaries, Trouble::delay, "trouble at the follower");
  hold(behind, primaries & behind_, loss | failover, "journal for");
  hold(unreliable, primaries & unsure, loss, "floor with no sure CAS at");
  if ((primaries & unsure).any()) watched.primary_lost_at = world_.now();
  if (troubled.any()) unfill(watched, troubled);
  if (watched.is_unplaced || watched.open[unplaced])
    hold_open(watched, unplaced, watched.is_unplaced, {last_look_, {}, loss, "no place"});
  if (watched.is_changing && is_steady_ && watched.is_agreed) end_change(watched);
}

void Witness::end_change(Watched& watched) {
  hold_open(watched, moving, false, {});
  watched.is_changing = false;
  watched.earlier_primaries |= watched.primaries;
  for (size_t i = 0; i < kServers; ++i) watched.left_at[i] = watched.servers[i] ? world_.now() : watched.left_at[i];
  for (size_t machine = 0; machine < watched.places.size(); ++machine) {
    std::vector<Place>& places = watched.places[machine];
    for (Place& place : places) place.since = std::min(place.since, world_.now());
    if (!views_[machine] || places.empty()) continue;
    watched.servers = watched.primaries = ServerSet().set(places[0].server);
    for (const Place& place : places) watched.servers.set(place.server);
    if (has_lone_proxy_) watched.primaries |= watched.returned_homes;
  }
}

void Witness::hold_open(Watched& watched, Condition condition, bool holds, Trouble trouble) {
  std::vector<Trouble>& troubles = watched.key.troubles;
  std::optional<size_t>& open = watched.open[condition];
  if (open && (!holds || troubles[*open].allows != trouble.allows || troubles[*open].servers != trouble.servers)) {
    if (holds && condition == moving) trouble.allows |= troubles[*open].allows & loss_if_allowed();
    troubles[*std::exchange(open, std::nullopt)].to = world_.now();
  }
  if (!holds || open) return;
  open = troubles.size();
  trouble.to = kNever;
  troubles.push_back(trouble);
}

// A write whose client has left may still wait behind others or for a dispute to end, and then takes its round trips.
bool Witness::may_still_run(Loose& loose) const {
  const Operation& write = *loose.write;
  for (size_t i = 0; i < kServers; ++i) {
    if (loose.servers[i] && stage_.servers[i].latency() > Path().latency) return true;
  }
  if (!write.was_abandoned) return false;
  if (stage_.is_still_served(write.client)) return true;
  if (write.key != nullptr && watched_[write.key->number].open[disputed]) return true;
  loose.let_go_at = std::min(loose.let_go_at, world_.now());
  return write.key != nullptr && std::ranges::any_of(write.key->writes, [&](const Operation* other) {
           return other->result == Result::open && other->sent <= loose.let_go_at;
         });
}

bool Witness::look_at(Loose& loose) {
  Operation& write = *loose.write;
  const Time now = world_.now();
  if (write.result == Result::silent) {
    const bool may_be_busy = write.ended - write.sent >= (last_unsteady_ >= write.sent ? kTimeToNotice : kLeastKeyWait);
    const bool met_trouble = write.key->met(Trouble::comeback | Trouble::delay, write.sent, write.ended);
    if (!may_be_busy && last_without_lease_ < write.sent && (write.is_strict || !met_trouble)) return true;
    write.result = Result::failed;
    write.settled = kNever;
    if (stage_.expectations.has_several_proxies) write.fenced = kNever;
  }
  const ServerSet places = write.key != nullptr ? watched_[write.key->number].servers : ever_used_;
  const ServerSet troubled = failing_ | behind_;
  // Its doubt goes on in the next process.
  const bool is_saved = !stage_.expectations.has_several_proxies && !stage_.machines[write.machine].proxy;
  const bool is_busy = !is_steady_ || is_saved || may_still_run(loose);
  if (is_busy) loose.servers |= places;
  if (is_busy || (places & troubled).any()) loose.quiet_since = now;
  if (loose.may_remove) {
    if (write.key == nullptr) note_flush();
    const unsigned loss = fails_harmlessly(write.effect()) ? 0 : Trouble::loss;
    add_for_keys_of(write, {write.sent, now, kUpset | loss, "failed write"});
    loose.may_remove = now < loose.quiet_since + kTimeToNotice;
  }
  if (loose.may_remove || (loose.servers & troubled).any()) return false;
  write.fenced = std::min(write.fenced, now);
  if (!loose.is_orphan) write.settled = now;
  return true;
}

void Witness::check_copies() {
  look();
  for (const Watched& watched : watched_) check_copies(watched);
}

void Witness::check_copies(const Watched& watched) const {
  const Key& key = watched.key;
  const std::vector<Place>& places = watched.places.front();
  const auto believed_at = [&](const Place& place) {
    return if_believed(stage_.servers[place.server].items().find(key.name), place);
  };
  for (size_t i = 1; i < places.size(); ++i) {
    const Item* const copy = believed_at(places[i]);
    if (copy == nullptr) continue;
    const Item* const item = believed_at(places[0]);
    // Then a lone proxy's primary is the returned home: see route().
    if (item == nullptr && has_lone_proxy_ && watched.returned_homes[places[i].server]) continue;
    const Operation& origin =
        *stage_.ledger.find(number_in(copy->value.substr(0, copy->value.find(' '))) / kIncrements);
    const Time copy_ends = stage_.servers[places[i].server].items().end_of(*copy);
    const Time item_ends = item != nullptr ? stage_.servers[places[0].server].items().end_of(*item) : world_.now();
    const bool ends_alike = are_ends_alike(origin, item_ends, copy_ends, world_.now());
    const bool agrees = item != nullptr ? ends_alike && item->value == copy->value && item->flags == copy->flags
                                        : ends_alike || watched.primary_lost_at >= origin.sent || places[0].floor != 0;
    if (agrees || has_forgotten_write(key)) continue;
    fail_with_history(
        key, origin.sent, world_.now(),
        fmt::format("copies differ at rest: the primary s{} has '{}', and s{} has '{}'{}", places[0].server,
                    item != nullptr ? summary_of(item->value) : "", places[i].server, summary_of(copy->value),
                    item == nullptr || ends_alike ? "" : " with another lifetime"));
  }
}

}  // namespace ketamux::simulation
