#include "proxy/control/pool_control.h"

#include <algorithm>
#include <set>

#include "proxy/control/views/history.h"
#include "proxy/control/views/next_view.h"

namespace ketamux::control {

using shared::ServerId;

PoolControl::PoolControl(MonitorContext& context, Events& events, Membership membership)
    : context_(context), events_(events), membership_(membership), proposed_(std::move(membership)) {
  view_ = std::make_shared<shared::PoolView>(first_view(report()));
  shares_ = std::make_shared<Shares>(view_->placement.ring);
}

// A drain stays with its server, and passes to a new one that takes the name.
void PoolControl::propose(Membership next) {
  std::set<std::string_view> drained;
  for (const auto& member : membership_.members) {
    if (member->state() == State::drained) drained.insert(member->backend().name);
  }
  for (const auto& member : next.members) {
    if (servers_.contains(member->id())) continue;
    if (drained.contains(member->backend().name)) member->set_drained(true);
    // A source whose warm-up ended while the proposal was prepared has missed writes unnoticed.
    if (member->was_in_a_view()) member->distrust();
  }
  proposed_ = std::move(next);
}

bool PoolControl::has_news() const {
  const auto end = first_end_of_warm_up();
  return proposed_ || (end && *end <= context_.thread.loop.now()) ||
         std::ranges::any_of(servers_, [](const auto& entry) { return entry.second.monitor->has_news(); });
}

PoolReport PoolControl::report() {
  const Membership& next = proposed_ ? *proposed_ : membership_;
  PoolReport report{.now = context_.thread.loop.now(),
                    .layout = next.layout,
                    .keys = view_ ? view_->keys : nullptr,
                    .keeps_failed_members = next.settings().on_failure == conf::OnFailure::fail,
                    .warm_up = is_serving_ ? next.settings().warm_up : std::chrono::milliseconds(),
                    .is_new_config = proposed_.has_value(),
                    .distrusts_all = proposed_ && proposed_->distrusts_all};
  if (proposed_) {
    const auto keys = std::make_shared<shared::RoutedKeys>(*next.config, next.index);
    if (!view_ || keys->gains_over(*view_->keys) || view_->keys->gains_over(*keys)) report.keys = keys;
  }
  for (const auto& member : next.members) {
    report.members.push_back(member->id());
    servers_.try_emplace(member->id(),
                         Known{member, {member->is_trusted_from_start() ? State::up : State::recovering}});
  }
  for (const auto& [id, known] : servers_) report.servers[id] = known.monitor->take_report();
  return report;
}

void PoolControl::take_view(std::shared_ptr<const shared::PoolView> view, const PoolReport& report, uint64_t number) {
  const auto before = std::exchange(view_, std::move(view));
  if (proposed_) take_membership();
  std::erase_if(servers_, [this](const auto& entry) {
    const bool is_gone = !view_->servers.contains(entry.first);
    if (is_gone) remove_server(*entry.second.monitor);
    return is_gone;
  });
  for (const auto& [id, known] : servers_) known.monitor->on_publishing(number, floors_of(*view_, id), state_);
  if (before->placement != view_->placement) shares_ = std::make_shared<Shares>(view_->placement.ring);
  if (before->warm_ups.empty() != view_->warm_ups.empty())
    announce_warm_up(membership_.settings(), before->warm_ups.empty(), events_);
  announce(report);
}

void PoolControl::take_membership() {
  const Membership before = std::exchange(membership_, *std::exchange(proposed_, std::nullopt));
  std::set<ServerId> staying;
  for (size_t i = 0; i < membership_.members.size(); ++i) {
    membership_.members[i]->reconfigure(*membership_.config, membership_.settings(),
                                        membership_.settings().backends[i]);
    staying.insert(membership_.members[i]->id());
  }
  for (const auto& member : before.members) {
    if (staying.contains(member->id())) continue;
    if (member->has_moved()) announce_move(*member, before.settings(), events_);
    member->set_drained(false);
  }
}

void PoolControl::announce(const PoolReport& report) {
  const auto is_up = [&](ServerId id) { return report.servers.at(id).state == State::up; };
  const auto up = static_cast<size_t>(std::ranges::count_if(report.members, is_up));
  for (const ServerId id : report.members) {
    Known& known = servers_.at(id);
    announce_member(*known.monitor, report.servers.at(id), membership_.settings(), up, known.announced, events_);
  }
  for (auto& [id, known] : servers_) known.announced.state = report.servers.at(id).state;
}

void PoolControl::remove_server(const Monitor& monitor) {
  if (monitor.endpoint()) context_.removed_servers.add(*monitor.endpoint(), monitor.server());
}

void PoolControl::retire() {
  for (const auto& entry : servers_) remove_server(*entry.second.monitor);
}

std::optional<net::Time> PoolControl::first_end_of_warm_up() const {
  if (view_->warm_ups.empty()) return std::nullopt;
  return std::ranges::min_element(view_->warm_ups, {}, &shared::WarmUp::start)->start + membership_.settings().warm_up;
}

void PoolControl::add_to(shared::Snapshot& snapshot) const {
  snapshot.view.pools.push_back(view_);
  snapshot.pools.push_back(state_);
  for (const auto& [id, known] : servers_) snapshot.servers[id] = known.monitor->server();
}

Monitors PoolControl::monitors() const {
  Monitors all;
  for (const auto& entry : servers_) all.push_back(entry.second.monitor);
  return all;
}

void PoolControl::set_drained(std::string_view backend, bool drained) {
  if (Monitor* const monitor = membership_.find(backend)) monitor->set_drained(drained);
  if (Monitor* const monitor = proposed_ ? proposed_->find(backend) : nullptr) monitor->set_drained(drained);
}

bool PoolControl::is_ready() const {
  return std::ranges::any_of(membership_.members, [this](const auto& member) {
    return servers_.at(member->id()).announced.state == State::up && member->health().is_credible();
  });
}

std::vector<std::string> PoolControl::suspect_backends() const {
  std::vector<std::string> addresses;
  for (const auto& member : membership_.members) {
    const auto journal = member->server()->journal.summary();
    if (member->state() != State::up || journal.has_work || journal.has_doubts)
      addresses.push_back(member->backend().address.text());
  }
  return addresses;
}

BackendStatus PoolControl::status_of(ServerId id) const {
  const auto& [monitor, announced] = servers_.at(id);
  return {monitor->backend(),  monitor->server(),   announced.state,        monitor->abilities(),
          announced.ejections, monitor->restarts(), monitor->refill_left(), monitor->last_error()};
}

PoolStatus PoolControl::status() const {
  const conf::Pool& settings = membership_.settings();
  PoolStatus status{.name = settings.name, .replicas = settings.ring.replicas, .shares = shares_};
  std::set<ServerId> shown{ServerId::none};
  for (const ServerId id : view_->placement.servers) {
    shown.insert(id);
    status.backends.push_back(status_of(id));
  }
  for (const shared::WarmUp& warm_up : view_->warm_ups) {
    for (const ServerId id : warm_up.sources.servers) {
      if (shown.insert(id).second) status.leaving.push_back(status_of(id));
    }
    status.warm_up_left = std::max<net::Duration>(
        {status.warm_up_left, warm_up.start + settings.warm_up - context_.thread.loop.now(), std::chrono::seconds(1)});
  }
  return status;
}

}  // namespace ketamux::control
