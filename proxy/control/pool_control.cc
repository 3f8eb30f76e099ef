#include "proxy/control/pool_control.h"

#include <algorithm>
#include <set>

#include "proxy/control/copier/givers.h"
#include "proxy/control/notices/peers.h"
#include "proxy/control/views/placements.h"
#include "proxy/control/views/seniority.h"
#include "proxy/notices/folding.h"

namespace ketamux::control {
namespace {

const char* why_not_copied(const conf::Pool& pool) {
  if (pool.warm_up.count() == 0) return "warm_up is 0s";
  return pool.has_copier() ? "its warm-up ended before the copier was done" : "move_rate is off";
}

}  // namespace

using pool::ServerId;

namespace {

// A rolling change is mostly over by then.
constexpr std::chrono::minutes kLastingDispute(2);

std::vector<freshness::Floor> floors_of(const pool::Standing& standing, ServerId server) {
  std::vector<freshness::Floor> floors;
  const auto add = [&](const auto& table) {
    if (const auto floor = table.find(server); floor != table.end() && !floor->second.is_contested())
      floors.push_back(floor->second);
  };
  add(standing.floors_over_all);
  for (const pool::Epoch& then : standing.epochs) add(then.floors);
  return floors;
}

}  // namespace

std::shared_ptr<Monitor> monitor_for(MonitorContext& context, const pool::View& view, size_t pool, ServerId id) {
  if (const auto known = context.monitors.find(id); known != context.monitors.end())
    return known->second->shared_from_this();
  const pool::ServerView& server = view.pools[pool]->servers.at(id);
  auto monitor = std::make_shared<Monitor>(
      context, id, *view.config, view.config->pools[pool],
      conf::Backend{.address = server.address, .name = server.name, .host_name = server.host_name});
  if (server.endpoint) monitor->pin(*server.endpoint);
  monitor->start();
  return monitor;
}

void PoolControl::take_view(const pool::View& view, size_t index, uint64_t number,
                            std::shared_ptr<PoolNotices> notices) {
  notices_ = std::move(notices);
  const auto before = std::exchange(view_, view.pools[index]);
  if (before == view_ && pool_servers_.config == view.config) return;
  for (const auto& entry : view_->servers) {
    if (servers_.contains(entry.first)) continue;
    const auto monitor = monitor_for(context_, view, index, entry.first);
    servers_[entry.first] = {monitor, {before ? State::recovering : State::up}};
  }
  if (!before || pool_servers_.config != view.config || before->placement.servers != view_->placement.servers)
    take_servers(view, index);
  pool_servers_.layout = view_->placement.layout;
  if (before) note_items_left(*before);
  if (before) note_items_lost(*before);
  copier_.take_view(view_, notices_);
  std::erase_if(servers_, [this](const auto& entry) {
    const bool is_gone = !view_->servers.contains(entry.first);
    if (is_gone) remove_server(*entry.second.monitor);
    return is_gone;
  });
  assign_roles(number);

  if (!before || before->placement != view_->placement) shares_ = std::make_shared<Shares>(view_->placement.ring);
  announce_changes(before.get());
}

// `before` is null for the first view.
void PoolControl::announce_changes(const pool::PoolView* before) {
  if (const bool has_peers = notices_->keeper.has_peers(); std::exchange(had_peers_, has_peers) != has_peers)
    announce_other_proxies(pool_servers_.settings(), has_peers, events_);
  if (view_->standing->has_disputes && (before == nullptr || !before->standing->has_disputes))
    dispute_timer_->start(kLastingDispute);
  if (!view_->standing->has_disputes) announce_dispute();
  if ((before != nullptr && before->standing->is_cut_off) != view_->standing->is_cut_off && had_peers_)
    announce_cut(pool_servers_.settings(), view_->standing->is_cut_off, events_);
  const bool had_warm_up = before != nullptr && !before->warm_ups.empty();
  if (had_warm_up == view_->warm_ups.empty()) announce_warm_up(pool_servers_.settings(), !had_warm_up, events_);
  if (!view_->warm_ups.empty() && (!had_warm_up || before->warm_ups.back().sources != view_->warm_ups.back().sources))
    copies_before_warm_up_ = copies();
  note_fold(before == nullptr || !before->standing->permit->holds(context_.thread.loop));
  announce();
}

void PoolControl::announce_dispute() {
  const double share = contested_share(*view_);
  view_->standing->has_disputes ? dispute_timer_->start(kLastingDispute) : dispute_timer_->stop();
  if (std::exchange(has_announced_dispute_, share > 0) != (share > 0))
    announce_disagreement(pool_servers_.settings(), share, peers_of(*view_, notices_->keeper, notices_->maker),
                          events_);
}

uint64_t PoolControl::copies() const {
  uint64_t sum = 0;
  for (const auto& entry : servers_)
    sum += entry.second.monitor->server()->total(&BackendCounters::counters, stats::Backend::copied_to);
  return sum;
}

void PoolControl::take_servers(const pool::View& view, size_t index) {
  const PoolServers before = std::exchange(pool_servers_, {view.config, index});
  const std::vector<ServerId>& ids = view_->placement.servers;
  for (size_t i = 0; i < ids.size(); ++i) {
    pool_servers_.members.push_back(servers_.at(ids[i]).monitor);
    pool_servers_.members[i]->reconfigure(*view.config, pool_servers_.settings(), pool_servers_.settings().backends[i]);
  }
  const std::set<ServerId> staying(ids.begin(), ids.end());
  for (const auto& member : before.members) {
    if (staying.contains(member->id())) continue;
    if (member->has_moved()) announce_move(*member, before.settings(), events_);
    member->follow_entry({.host_name = member->backend().host_name});
  }
}

void PoolControl::assign_roles(uint64_t number) {
  const std::set<ServerId> in_service = serving(*view_);
  for (const auto& [id, known] : servers_) {
    const pool::ServerView& server = view_->servers.at(id);
    Role role{.is_in_view = true,
              .identity = server.identity,
              .is_routed_to = server.is_up && server.endpoint,
              .shares_keys = view_->spreads_keys(),
              .holds_items = in_service.contains(id) || server.is_out() || view_->left_behind.contains(server.identity),
              .floors = floors_of(*view_->standing, id)};
    known.monitor->on_publishing(number, server, std::move(role), state_);
  }
}

void PoolControl::announce() {
  const auto state_of = [this](ServerId id) {
    const bool is_behind = view_->standing->behind.contains(id) && servers_.at(id).announced.state != State::up;
    return is_behind && view_->servers.at(id).state == State::up ? State::recovering : view_->servers.at(id).state;
  };
  const auto up = static_cast<size_t>(std::ranges::count(view_->placement.servers, State::up, state_of));
  for (const ServerId id : view_->placement.servers) {
    Known& known = servers_.at(id);
    const bool is_unreachable = known.monitor->server()->is_unreachable;
    if (std::exchange(known.announced.is_unreachable, is_unreachable) != is_unreachable && view_->servers.at(id).is_up)
      announce_reach(*known.monitor, pool_servers_.settings(), events_);
    announce_member(*known.monitor, state_of(id), pool_servers_.settings(), up, known.announced, events_);
  }
  for (auto& [id, known] : servers_) known.announced.state = state_of(id);
}

void PoolControl::remove_server(Monitor& monitor) {
  if (!monitor.endpoint()) return;
  context_.removed_servers.add(*monitor.endpoint(), monitor.role().identity, monitor.server());
  if (monitor.catch_up().has_inherited_doubt()) context_.removed_servers.inherit_doubt(*monitor.endpoint());
}

void PoolControl::retire() {
  copier_.stop();
  for (const auto& entry : servers_) remove_server(*entry.second.monitor);
}

void PoolControl::add_to(pool::Snapshot& snapshot) const {
  snapshot.pools.push_back(state_);
  for (const auto& [id, known] : servers_) snapshot.servers[id] = known.monitor->server();
}

Monitors PoolControl::monitors() const {
  Monitors all;
  for (const auto& entry : servers_) all.push_back(entry.second.monitor);
  return all;
}

bool PoolControl::is_ready() const {
  return view_->standing->permit->holds(context_.thread.loop) &&
         std::ranges::any_of(pool_servers_.members, [this](const auto& member) {
           return servers_.at(member->id()).announced.state == State::up && member->health().is_credible() &&
                  !member->server()->is_unreachable;
         });
}

BackendStatus PoolControl::status_of(ServerId id) const {
  const auto& [monitor, announced] = servers_.at(id);
  const net::Time now = context_.thread.loop.now();
  const std::optional<net::Time> since = view_->servers.at(id).refilling_since;
  const net::Time refill_end = since ? std::max(now, end_of_refill(*since, pool_servers_.settings().warm_up)) : now;
  // With no board to agree on, the ring stays as it is.
  const bool is_down = view_->standing->is_cut_off && announced.state == State::up && !monitor->health().is_up();
  const State state = is_down ? State::down : announced.state;
  return {monitor->backend(),
          monitor->server(),
          state,
          monitor->abilities(),
          fallbacks_of(monitor->abilities(), pool_servers_.settings()),
          announced.ejections,
          monitor->restarts(),
          announced.last_restart_time,
          refill_end - now,
          monitor->last_error(),
          monitor->last_error_time(),
          "it is not drained"};
}

// The view says which, for all proxies and through restarts. The causes are known only here.
void PoolControl::note_items_left(const pool::PoolView& before) {
  std::map<notices::Identity, std::string> causes = copier_.failures();
  for (const auto& [id, server] : before.servers) {
    const bool is_left = view_->left_behind.contains(server.identity) && !before.left_behind.contains(server.identity);
    const bool is_away = has_lost_rank(before, id) || !servers_.at(id).monitor->board().is_recognised();
    const bool is_lost = !view_->servers.contains(id) && has_copies_due(before) && is_away;
    if ((!is_left && !is_lost) || causes.contains(server.identity)) continue;
    const bool was_out = is_away || server.is_out();
    causes[server.identity] =
        was_out ? "it was out of service during the move" : why_not_copied(pool_servers_.settings());
    announce_items_left(server.name, pool_servers_.settings(), causes[server.identity], events_);
  }
  causes_.merge(causes);
  std::erase_if(causes_, [this](const auto& each) { return !view_->left_behind.contains(each.first); });
}

// Such a server is safe to stop in the end, since nothing is left on it.
void PoolControl::note_items_lost(const pool::PoolView& before) {
  if (before.placement.layout->settings.replicas > 1) return;
  for (const auto& [id, server] : before.servers) {
    if (!view_->servers.contains(id) || !server.process.is_other_than(view_->servers.at(id).process)) continue;
    const auto& abilities = servers_.at(id).monitor->abilities();
    const bool had_to_give = before.left_behind.contains(server.identity) ||
                             (has_copies_due(before) && (givers_of(before).contains(id) || has_lost_rank(before, id)));
    if (had_to_give && !(abilities && abilities->keeps_items_through_restart))
      announce_items_lost(server.name, pool_servers_.settings(), events_);
  }
}

void PoolControl::note_fold(bool is_starting) {
  const notices::Tick tick = notices::forgotten_up_to(notices_->keeper.news());
  if (std::exchange(folded_up_to_, tick) < tick && !is_starting) announce_fold(pool_servers_.settings(), tick, events_);
}

std::string PoolControl::why_left(notices::Identity server) const {
  return causes_.contains(server) ? causes_.at(server) : why_not_copied(pool_servers_.settings());
}

std::string PoolControl::need_of(const Monitor& monitor) const {
  for (const auto& [id, server] : view_->servers) {
    if (server.identity != monitor.identity() && (!server.endpoint || server.endpoint != monitor.endpoint())) continue;
    const auto is_source = [id = id](const pool::WarmUp& each) {
      return std::ranges::count(each.sources.servers, id) != 0;
    };
    if (server.state != State::drained && std::ranges::count(view_->placement.servers, id) != 0)
      return "it is not drained";
    if (view_->left_behind.contains(server.identity))
      return "it has idle items that were not copied, and an undrain brings them back: " + why_left(server.identity);
    if (std::ranges::any_of(view_->warm_ups, is_source))
      return copier_.is_awaited() ? "its items are being copied" : "it takes its keys' writes until the warm-up ends";
    if (!view_->standing->rivals.empty() || !notices_->keeper.is_serving()) return "other proxies may still use it";
  }
  return "";
}

bool PoolControl::has_all_copies() const {
  const auto is_whole = [this](const auto& member) {
    const pool::ServerView& server = view_->servers.at(member->id());
    return server.state == State::drained ||
           (server.state == State::up && member->server()->answers_probes && !member->has_news() &&
            server.process == member->process() && member->server()->journal.is_empty());
  };
  return notices_->keeper.is_serving() && !view_->standing->has_disputes && !has_copies_due(*view_) &&
         std::ranges::all_of(pool_servers_.members, is_whole) &&
         serving_in(*view_, view_->placement).size() >= pool_servers_.settings().ring.replicas;
}

PoolStatus PoolControl::status(const std::vector<std::shared_ptr<PoolControl>>& all) const {
  const conf::Pool& settings = pool_servers_.settings();
  PoolStatus status{
      .name = settings.name,
      .replicas = settings.ring.replicas,
      .shares = shares_,
      .warm_up_copies = view_->warm_ups.empty() ? 0 : copies() - std::min(copies(), copies_before_warm_up_),
      .peers = peers_of(*view_, notices_->keeper, notices_->maker),
      .contested_share = contested_share(*view_),
      .has_lease = notices_->keeper.is_serving(),
      .is_settling = view_->standing->is_settling,
      .move = copier_.status(),
      .has_all_copies = has_all_copies()};
  std::set<ServerId> shown{ServerId::none};
  for (const ServerId id : view_->placement.servers) {
    shown.insert(id);
    BackendStatus& backend = status.backends.emplace_back(status_of(id));
    if (backend.state != State::drained) continue;
    if (const pool::ServerView& server = view_->servers.at(id); view_->left_behind.contains(server.identity))
      status.move.left_behind[server.name] = why_left(server.identity);
    backend.why_needed = need_of(*servers_.at(id).monitor);
    for (const auto& other : all) {
      const std::string need = backend.why_needed.empty() ? other->need_of(*servers_.at(id).monitor) : "";
      if (!need.empty()) backend.why_needed = fmt::format("in pool {}, {}", other->name(), need);
    }
  }
  for (const pool::WarmUp& warm_up : view_->warm_ups) {
    for (const ServerId id : warm_up.sources.servers) {
      if (shown.insert(id).second)
        status.leaving.emplace_back(status_of(id)).why_needed = need_of(*servers_.at(id).monitor);
    }
    status.warm_up_left = std::max<net::Duration>(
        {status.warm_up_left, warm_up.start + settings.warm_up - context_.thread.loop.now(), std::chrono::seconds(1)});
  }
  return status;
}

}  // namespace ketamux::control
