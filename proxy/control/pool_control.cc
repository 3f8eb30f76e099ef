#include "proxy/control/pool_control.h"

#include <algorithm>
#include <set>

#include "proxy/control/views/history.h"
#include "proxy/control/views/placements.h"
#include "proxy/control/views/seniority.h"

namespace ketamux::control {

using pool::ServerId;

namespace {

// A few are enough, since all proxies choose the same ones.
constexpr size_t kPeerDetectors = 3;

}  // namespace

std::shared_ptr<Monitor> monitor_for(MonitorContext& context, const pool::View& view, size_t pool, ServerId id) {
  if (const auto known = context.monitors.find(id); known != context.monitors.end())
    return known->second->shared_from_this();
  const pool::ServerView& server = view.pools[pool]->servers.at(id);
  auto monitor = std::make_shared<Monitor>(
      context, id, *view.config, view.config->pools[pool],
      conf::Backend{.address = server.address, .name = server.name, .host_name = server.host_name});
  if (server.endpoint) monitor->pin(*server.endpoint);
  monitor->start(Monitor::Trust::whole);
  return monitor;
}

void PoolControl::take_view(const pool::View& view, size_t index, uint64_t number) {
  const auto before = std::exchange(view_, view.pools[index]);
  if (before == view_ && pool_servers_.config == view.config) return;
  for (const auto& entry : view_->servers) {
    if (servers_.contains(entry.first)) continue;
    const auto monitor = monitor_for(context_, view, index, entry.first);
    servers_[entry.first] = {monitor, {monitor->is_trusted_from_start() ? State::up : State::recovering}};
  }
  if (!before || pool_servers_.config != view.config || before->placement.servers != view_->placement.servers)
    take_servers(view, index);
  pool_servers_.layout = view_->placement.layout;
  std::erase_if(servers_, [this](const auto& entry) {
    const bool is_gone = !view_->servers.contains(entry.first);
    if (is_gone) remove_server(*entry.second.monitor);
    return is_gone;
  });
  assign_roles(number);

  if (!before || before->placement != view_->placement) shares_ = std::make_shared<Shares>(view_->placement.ring);
  if ((before && before->has_other_proxies) != view_->has_other_proxies)
    announce_other_proxies(pool_servers_.settings(), view_->has_other_proxies, events_);
  if ((!before || before->warm_ups.empty()) != view_->warm_ups.empty())
    announce_warm_up(pool_servers_.settings(), !view_->warm_ups.empty(), events_);
  const bool had_warm_up = before && !before->warm_ups.empty();
  if (!view_->warm_ups.empty() && (!had_warm_up || before->warm_ups.back().start != view_->warm_ups.back().start))
    copies_before_warm_up_ = copies();
  announce();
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
    member->set_drained(false);
    member->follow_entry({.host_name = member->backend().host_name});
  }
}

void PoolControl::assign_roles(uint64_t number) {
  const std::set<ServerId> in_service = serving_in(*view_, view_->placement);
  std::set<uint64_t> detectors;  // by a hash of the endpoint
  for (const ServerId id : in_service) {
    detectors.insert(view_->servers.at(id).cas_offset);
    if (detectors.size() > kPeerDetectors) detectors.erase(*detectors.rbegin());
  }
  for (const auto& [id, known] : servers_) {
    const pool::ServerView& server = view_->servers.at(id);
    Role role{.is_in_view = true,
              .is_routed_to = server.is_up && server.endpoint,
              .is_in_service = in_service.contains(id),
              .detects_peers = detectors.contains(server.cas_offset),
              .floors = floors_of(*view_, id)};
    known.monitor->on_publishing(number, server, std::move(role), state_);
  }
}

void PoolControl::announce() {
  const auto state_of = [this](ServerId id) { return view_->servers.at(id).state; };
  const auto up = static_cast<size_t>(std::ranges::count(view_->placement.servers, State::up, state_of));
  for (const ServerId id : view_->placement.servers) {
    Known& known = servers_.at(id);
    announce_member(*known.monitor, state_of(id), pool_servers_.settings(), up, known.announced, events_);
  }
  for (auto& [id, known] : servers_) known.announced.state = state_of(id);
}

void PoolControl::remove_server(Monitor& monitor) {
  if (!monitor.endpoint()) return;
  context_.removed_servers.add(*monitor.endpoint(), monitor.server());
  if (monitor.catch_up().has_inherited_doubt()) context_.removed_servers.inherit_doubt(*monitor.endpoint());
}

void PoolControl::retire() {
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
  return std::ranges::any_of(pool_servers_.members, [this](const auto& member) {
    return servers_.at(member->id()).announced.state == State::up && member->health().is_credible();
  });
}

BackendStatus PoolControl::status_of(ServerId id) const {
  const auto& [monitor, announced] = servers_.at(id);
  const net::Time now = context_.thread.loop.now();
  const std::optional<net::Time> since = view_->servers.at(id).refilling_since;
  const net::Time refill_end = since ? std::max(now, end_of_refill(*since, pool_servers_.settings().warm_up)) : now;
  return {monitor->backend(),  monitor->server(), announced.state,       monitor->abilities(),      announced.ejections,
          monitor->restarts(), refill_end - now,  monitor->last_error(), monitor->last_error_time()};
}

PoolStatus PoolControl::status() const {
  const conf::Pool& settings = pool_servers_.settings();
  PoolStatus status{
      .name = settings.name,
      .replicas = settings.ring.replicas,
      .shares = shares_,
      .warm_up_copies = view_->warm_ups.empty() ? 0 : copies() - std::min(copies(), copies_before_warm_up_),
      .has_other_proxies = view_->has_other_proxies};
  std::set<ServerId> sources;
  for (const pool::WarmUp& warm_up : view_->warm_ups) {
    for (size_t i = 0; i < warm_up.sources.servers.size(); ++i) {
      if (warm_up.sources.live[i]) sources.insert(warm_up.sources.servers[i]);
    }
  }
  std::set<ServerId> shown{ServerId::none};
  for (const ServerId id : view_->placement.servers) {
    shown.insert(id);
    BackendStatus& backend = status.backends.emplace_back(status_of(id));
    backend.is_safe_to_stop = backend.state == State::drained && !sources.contains(id);
  }
  for (const pool::WarmUp& warm_up : view_->warm_ups) {
    for (const ServerId id : warm_up.sources.servers) {
      if (shown.insert(id).second) status.leaving.push_back(status_of(id));
    }
    status.warm_up_left = std::max<net::Duration>(
        {status.warm_up_left, warm_up.start + settings.warm_up - context_.thread.loop.now(), std::chrono::seconds(1)});
  }
  return status;
}

}  // namespace ketamux::control
