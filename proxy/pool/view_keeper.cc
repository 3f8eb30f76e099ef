#include "proxy/pool/view_keeper.h"

#include <algorithm>
#include <set>

#include "proxy/net/alarm.h"
#include "proxy/protocol/own_commands.h"
#include "proxy/protocol/placeholder.h"

namespace ketamux::pool {
namespace {

constexpr std::chrono::seconds kPlaceholdersLast(protocol::kPlaceholderSeconds + 1);
constexpr std::chrono::milliseconds kBetweenLooks(10);

// A follower may have become primary, or may hold a placeholder that none of this proxy's journals tells of.
bool may_expose_placeholders(const PoolView& before, const PoolView& now, bool moves_keys) {
  const bool has_followers = before.spreads_keys() || now.spreads_keys();
  // One that gets a permit does not know what another process was doing a moment ago, nor under which ring.
  const bool follows_another = Change{&before, &now}.brings_permit() && now.standing->permit->follows_another();
  if (!has_followers) return follows_another && now.ring_version > 1;
  return follows_another || moves_keys || before.standing->is_alone != now.standing->is_alone;
}

std::shared_ptr<const RoutedKeys> keys_that_clients_send(const conf::Config& config, size_t index,
                                                         const PoolView& view) {
  if (config.pools[index].takes_any_key()) return std::make_shared<RoutedKeys>(RoutedKeys::all());
  return config.has_clients(index) ? view.keys : std::make_shared<RoutedKeys>();
}

}  // namespace

ViewKeeper::ViewKeeper(WorkerContext& worker, std::shared_ptr<PoolState> state)
    : worker_(worker),
      state_(std::move(state)),
      placeholders_gone_(worker.thread.loop.make_timer([this] {
        primaries_may_hold_placeholders_ = false;
        note_state();
      })),
      gate_moved_(worker.thread.loop),
      write_ended_(worker.thread.loop),
      handed_over_(worker.thread.loop, true) {}

template <typename Visit>
void ViewKeeper::for_each_link(Visit visit) const {
  for (const auto& entry : current_->links) visit(*entry.second);
  for (const auto& link : removed_) visit(*link);
}

template <typename Visit>
void ViewKeeper::for_each_write(Visit visit) {
  for (base::ListNode* node = &writes_.next(); node != &writes_; node = &node->next())
    visit(static_cast<WriteInFlight&>(*node));
}

void ViewKeeper::route_by(const Snapshot& snapshot, size_t index) {
  const View& view = snapshot.view;
  const conf::Pool& settings = view.config->pools[index];
  release_writes();  // all have adopted the view before, or this one would not be out
  if (current_ && current_->pool == view.pools[index] && current_->config == view.config) return;

  LinkedView next{snapshot.number,
                  snapshot.config_number,
                  view.config,
                  settings,
                  view.pools[index],
                  snapshot.cleared_keys,
                  keys_that_clients_send(*view.config, index, *view.pools[index])};
  link_servers(next, snapshot);
  const auto before = std::exchange(current_, std::make_shared<LinkedView>(std::move(next)));
  if (!before) return note_state();
  for (const auto& [id, link] : before->links) {
    if (!current_->links.contains(id)) removed_.push_back(link);
  }
  const bool moves_keys = !has_same_places(*before->pool, *current_->pool);
  if (moves_keys || before->pool->standing != current_->pool->standing) previous_ = before->pool;
  if (before->pool->keys->gains_over(*current_->pool->keys)) lost_keys_in_ = current_->config_number;
  if (may_expose_placeholders(*before->pool, *current_->pool, moves_keys)) {
    primaries_may_hold_placeholders_ = true;
    is_placeholder_timer_due_ = true;
    placeholders_gone_->stop();
  }
  note_state();
  if (previous_) begin_hand_over();
}

void ViewKeeper::link_servers(LinkedView& next, const Snapshot& snapshot) {
  const PoolView& pool = *next.pool;
  const std::set<ServerId> members(pool.placement.servers.begin(), pool.placement.servers.end());
  std::set<std::string_view> near;
  for (const conf::Backend& backend : next.settings.backends) {
    if (next.config->is_in_own_zone(backend)) near.insert(backend.name);
  }
  for (const auto& [id, server] : pool.servers) {
    const Link::Role role{
        .has_left = !members.contains(id), .is_near = near.contains(server.name), .client_keys = next.client_keys};
    (next.links[id] = link_to(id, snapshot))
        ->configure(server, role, next.settings, next.config->limits, next.standing());
  }
}

std::shared_ptr<Link> ViewKeeper::link_to(ServerId id, const Snapshot& snapshot) {
  if (current_ && current_->links.contains(id)) return current_->links.at(id);
  auto link = std::make_shared<Link>(worker_.thread, worker_.number, id, snapshot.servers.at(id));
  // A server that joins while a delayed flush_all is pending has missed it.
  const net::Time now = worker_.thread.loop.now();
  if (const net::Time due = state_->flush_due; due > now && link->server().flush_joined.exchange(due) != due) {
    link->journal().record_flush({protocol::time_in(std::chrono::ceil<std::chrono::seconds>(due - now).count()), now});
  }
  return link;
}

void ViewKeeper::retire() {
  is_retired_ = true;
  note_state();
  begin_hand_over();
}

void ViewKeeper::begin_hand_over() {
  handed_over_.lower();
  hand_over_.start(hand_over());
}

// Each wait is over within a few timeouts. A write that has timed out is in doubt by then.
base::Task<> ViewKeeper::hand_over() {
  const std::function<bool(std::string_view)> crosses = [this](auto key) { return is_crossing(key); };
  for (;;) {
    bool has_crossing_write = false;
    for_each_write([&](const WriteInFlight& write) {
      if (write.view_ != current_->number || is_retired_)
        has_crossing_write = has_crossing_write || crosses(write.key_);
    });
    if (!has_crossing_write) break;
    co_await write_ended_.wait();
  }
  std::vector<backend::Call> behind_plain_writes;
  for_each_link([&](Link& link) { link.call_behind_writes(crosses, behind_plain_writes); });
  for (const backend::Call& call : behind_plain_writes) co_await call.wait();

  for_each_link([&](Link& link) {
    link.journal().record_those_in_doubt([&](std::string_view key) { return !may_keep_doubted(link.id(), key); });
  });
  handed_over_.raise();
}

// Whether the server's item stays good if a harmless write of it lands late. It does not if other places would differ
// then, or if some writes of the key reach neither the server nor this journal, as those of other proxies do not.
bool ViewKeeper::may_keep_doubted(ServerId server, std::string_view key) const {
  const Change step = change();
  if (step.leaves_pool(key)) return false;
  const Places places = places_of(*step.to, key);
  if (places.other_homes.contains(server)) return current_->is_alone();
  return !step.moves(key) || (places.all.size() == 1 && places.all[0].server == server);
}

void ViewKeeper::release_writes() {
  if (!previous_) return;
  previous_.reset();
  note_state();
}

void ViewKeeper::note_state() {
  const Standing& standing = current_->standing();
  // Until then, some worker or proxy may still claim followers by the ring before.
  if (!previous_ && !standing.is_settling && std::exchange(is_placeholder_timer_due_, false))
    placeholders_gone_->start(kPlaceholdersLast);
  is_changing_ = previous_ || standing.has_disputes || primaries_may_hold_placeholders_;
  gate_moved_.pulse();
}

Change ViewKeeper::change() const {
  const PoolView* const present = current_->pool.get();
  return {previous_ ? previous_.get() : present, is_retired_ ? nullptr : present};
}

bool ViewKeeper::is_crossing(std::string_view key) const {
  return key.empty() ? previous_ || is_retired_ : change().crosses(key);
}

bool ViewKeeper::is_settling(std::string_view key) const {
  return current_->standing().is_settling && !key.empty() && places_of(*current_->pool, key).is_disputed;
}

bool ViewKeeper::find_places(std::string_view key, Places& places) const {
  places = places_of(*current_->pool, key);
  return is_changing_ && change().crosses(key);
}

bool ViewKeeper::may_copy_to(std::span<const ServerId> targets, std::string_view key) const {
  return may_write(key) || (previous_ && !awaits_permit() && change().keeps(targets, key));
}

bool ViewKeeper::has_one_primary(std::string_view key) const {
  return !is_changing_ || is_retired_ || !(change().hands_primary_over(key) || is_settling(key));
}

base::Task<bool> ViewKeeper::wait_until_owed(const LinkedView& began, std::span<const Miss> misses,
                                             std::string_view key) {
  const auto is_waived = [](const Miss& miss) { return miss.link->journal().waivers() != miss.waivers; };
  const auto is_safe = [&](const Miss& miss) {
    const ServerId id = miss.link->id();
    const auto standing = miss.link->journal().standing_of(key, UINT64_MAX);
    const bool is_repaired = standing.kind == freshness::Journal::Standing::Kind::current && standing.stamp == 0;
    return !current_->links.contains(id) ||
           ((current_->standing().owed.contains(id) || is_repaired) && !is_waived(miss));
  };
  const auto is_hopeless = [&](const Miss& miss) {
    return !is_safe(miss) && (is_waived(miss) || miss.link->server().stays_in_service);
  };
  // A proxy that was alone may have promoted a follower for it, of which those that have come since know nothing.
  const auto ran_at_primary = [&] {
    return Change{began.pool.get(), current_->pool.get()}.keeps_primary(key) &&
           std::ranges::count(misses, places_of(*current_->pool, key).all[0].server,
                              [](const Miss& miss) { return miss.link->id(); }) == 0;
  };
  net::Loop& loop = worker_.thread.loop;
  const net::Time deadline = loop.now() + longest_wait_for_key(current_->settings);
  for (;;) {
    if (!began.standing().permit->holds(loop) || !(current_->is_alone() || ran_at_primary())) co_return false;
    if (std::ranges::all_of(misses, is_safe)) co_return true;
    if (loop.now() >= deadline || is_retired_ || std::ranges::any_of(misses, is_hopeless)) co_return false;
    net::Alarm may_be_repaired(loop, kBetweenLooks);
    co_await first_of(gate_moved_, may_be_repaired);
  }
}

void ViewKeeper::give_up() {
  is_retired_ = true;
  for_each_write([](const WriteInFlight& write) {
    if (write.ahead_of_followers != nullptr) write.ahead_of_followers->journal().record_unsettled(write.key_);
  });
  for_each_link([](Link& link) { link.give_up(); });
}

bool ViewKeeper::free_idle_links() {
  std::erase_if(removed_, [](const auto& link) {
    return link.use_count() == 1 && link->is_idle() && !link->has_abandoned_connections();
  });
  return removed_.empty();
}

bool ViewKeeper::has_abandoned_connections() const {
  bool has = false;
  for_each_link([&](const Link& link) { has = has || link.has_abandoned_connections(); });
  return has;
}

bool ViewKeeper::is_idle() const {
  bool is = handed_over_.is_raised();
  for_each_link([&](const Link& link) { is = is && link.is_idle(); });
  return is;
}

}  // namespace ketamux::pool
