#include "proxy/control/planner.h"

#include <algorithm>
#include <set>

#include "proxy/control/floor_survey.h"
#include "proxy/control/offload.h"
#include "proxy/control/views/next_view.h"
#include "proxy/control/views/seniority.h"
#include "ring/xxh3.h"

namespace ketamux::control {
namespace {

// All but what the consensus has to say.
PoolReport plain_report(const PoolServers& next, const Monitors& others, net::Time now) {
  PoolReport report{
      .now = now, .layout = next.layout, .keeps_failed_members = next.settings().on_failure == conf::OnFailure::fail};
  for (const auto& member : next.members) {
    member->follow_entry(next.settings().backends[report.members.size()]);
    report.members.push_back(member->id());
    report.servers[member->id()] = member->take_report();
  }
  for (const auto& other : others) {
    if (!report.servers.contains(other->id())) report.servers[other->id()] = other->take_report();
  }
  return report;
}

// Of a warm-up or a refill.
net::Time first_end(const PoolControl& pool) {
  const std::chrono::milliseconds length = pool.servers().settings().warm_up;
  net::Time first = net::Time::max();
  for (const pool::WarmUp& warm_up : pool.view()->warm_ups) first = std::min(first, warm_up.start + length);
  for (const auto& [id, server] : pool.view()->servers) {
    if (server.refilling_since) first = std::min(first, end_of_refill(*server.refilling_since, length));
  }
  return first;
}

Occasion occasion_of(const PoolReport& report) {
  const ring::Settings& ring = report.layout->settings;
  std::string outcome = fmt::format("{} {} {} {}", static_cast<int>(ring.style), static_cast<int>(ring.distribution),
                                    static_cast<int>(ring.hash), ring.replicas);
  const ring::LiveSet live = report.live();
  for (size_t i = 0; i < live.size(); ++i) {
    const ring::Member& member = report.layout->members[i];
    if (live[i])
      outcome +=
          fmt::format(" {} {} {}", member.name, member.weight, report.servers.at(report.members[i]).address.text());
  }
  for (const auto& [prefix, is_covered] : report.keys->rules()) outcome += fmt::format(" {} {}", prefix, is_covered);
  return {ring::xxh3(outcome), report.is_new_config ? Occasion::kReloadSeconds : Occasion::kFailureSeconds};
}

}  // namespace

void publish_first_view(Pools& pools, const ConfigPtr& config, bool distrusts_all) {
  pool::View view{config};
  std::vector<PoolServers> memberships;  // they keep the monitors until the pools have them
  for (size_t i = 0; i < config->pools.size(); ++i) {
    PoolServers& pool =
        memberships.emplace_back(PoolServers{config, i, std::make_shared<ring::Layout>(config->pools[i].layout())});
    for (const auto& monitor : pool.find_members(pools.context(), {}, nullptr))
      monitor->start(distrusts_all ? Monitor::Trust::none : Monitor::Trust::whole);
    PoolReport report = plain_report(pool, {}, pools.loop().now());
    report.keys = std::make_shared<pool::RoutedKeys>(*config, i);
    view.pools.push_back(std::make_shared<pool::PoolView>(first_view(report)));
  }
  pools.publish(std::move(view));
}

Planner::Planner(Pools& pools, Consensus& consensus, base::Offloader& offloader)
    : pools_(pools),
      consensus_(consensus),
      offloader_(offloader),
      has_news_(pools.loop(), pools.context().news),
      warm_up_timer_(pools.loop().make_timer([this] { has_news_.raise(); })) {}

// A drain stays with its server, and passes to a new one that takes the name.
void Planner::propose(Proposal proposal) {
  for (const PoolServers& next : proposal.pools) {
    const PoolControl* const last = pools_.find(next.settings().name);
    if (last == nullptr) continue;
    std::set<std::string_view> drained;
    for (const auto& member : last->servers().members) {
      if (member->is_drained_by_operator()) drained.insert(member->backend().name);
    }
    for (const auto& member : next.members) {
      if (!member->was_in_a_view() && drained.contains(member->backend().name)) member->set_drained(true);
    }
  }
  proposal_ = std::move(proposal);
  has_news_.raise();
}

void Planner::when_in_effect(Done done) {
  waiting_.push_back(std::move(done));
  has_news_.raise();
}

void Planner::set_drained(std::string_view pool, std::string_view backend, bool drained) {
  const auto set_in = [&](const PoolServers& membership) {
    Monitor* const monitor = membership.settings().name == pool ? membership.find(backend) : nullptr;
    if (monitor != nullptr) monitor->set_drained(drained);
  };
  for (const auto& each : pools_.all()) set_in(each->servers());
  for (const auto* proposal : {&proposal_, &taken_up_}) {
    if (*proposal) std::ranges::for_each((*proposal)->pools, set_in);
  }
}

base::Task<> Planner::run() {
  for (;;) {
    co_await has_news_.wait();
    co_await consensus_.wait_until_adopted();
    has_news_.lower();
    const std::vector<Done> waiting = std::exchange(waiting_, {});
    co_await make_next_view();
    set_warm_up_alarm();
    for (const Done& done : waiting) done();
  }
}

const PoolServers& Planner::next_servers(size_t index) const {
  return taken_up_ ? taken_up_->pools[index] : pools_.all()[index]->servers();
}

base::Task<> Planner::make_next_view() {
  taken_up_ = std::exchange(proposal_, std::nullopt);
  pool::View next{taken_up_ ? taken_up_->config : pools_.view().config};
  const bool is_all_news = consensus_.take_news() || taken_up_ || std::exchange(is_first_round_, false);
  Updates updates;
  for (size_t i = 0; i < next.config->pools.size(); ++i) {
    const PoolControl* const last = pools_.find(next.config->pools[i].name);
    next.pools.push_back(last != nullptr ? last->view() : nullptr);
    if (is_all_news || has_news(*last)) updates.push_back({i, next.pools[i]});
    // A source whose warm-up ended while the proposal was prepared has missed writes unnoticed.
    for (const auto& member : next_servers(i).members) {
      if (member->was_in_a_view() && (last == nullptr || !last->view()->servers.contains(member->id())))
        member->distrust();
    }
  }
  if (!updates.empty()) {
    co_await gather_reports(updates);
    co_await make_views(updates);
    for (Update& update : updates) next.pools[update.index] = std::move(update.view);
    co_await consensus_.enact(next);
  }
  taken_up_.reset();
}

bool Planner::has_news(const PoolControl& pool) const {
  return first_end(pool) <= pools_.loop().now() || std::ranges::any_of(pool.monitors(), &Monitor::has_news);
}

PoolReport Planner::report_on(const PoolServers& next, const PoolControl* last) {
  PoolReport report = plain_report(next, last != nullptr ? last->monitors() : Monitors(), pools_.loop().now());
  for (auto& [id, server] : report.servers) consensus_.judge(next.settings().name, *pools_.monitor(id), server);
  report.is_serving = is_serving_;
  report.warm_up = is_serving_ && last != nullptr ? next.settings().warm_up : std::chrono::milliseconds();
  report.is_new_config = taken_up_.has_value();
  report.distrusts_all = next.distrusts_all;
  report.keys = last != nullptr ? last->view()->keys : nullptr;
  if (taken_up_) {
    const auto keys = std::make_shared<pool::RoutedKeys>(*next.config, next.index);
    if (!report.keys || keys->differs_from(*report.keys)) report.keys = keys;
  }
  return report;
}

// More may happen while floors are read, so the reports are then taken anew.
base::Task<> Planner::gather_reports(Updates& updates) {
  Floors floors;
  for (size_t i = 0; i < updates.size();) {
    auto& [index, last, report] = updates[i++];
    const PoolServers& next = next_servers(index);
    report = report_on(next, pools_.find(next.settings().name));
    if (!last) last = std::make_shared<pool::PoolView>(first_view(report));
    if (!needs_floors(*last, report)) continue;
    Monitors unsurveyed;
    for (const auto& member : next.members) {
      if (floors.contains(member->id())) continue;
      if (report.servers.at(member->id()).state == State::down) {
        floors[member->id()] = member->unknown_floor();
      } else {
        unsurveyed.push_back(member);
      }
    }
    if (unsurveyed.empty()) {
      for (const pool::ServerId id : report.members) report.new_floors[id] = floors.at(id);
      continue;
    }
    const Occasion occasion = occasion_of(report);
    FloorSurvey survey(pools_.context().thread);
    co_await survey.run(unsurveyed, occasion, floors);
    --i;
  }
}

base::Task<> Planner::make_views(Updates& updates) {
  const auto work = std::make_shared<Updates>(std::move(updates));
  const auto make = [work] {
    for (Update& update : *work) update.view = std::make_shared<pool::PoolView>(next_view(*update.view, update.report));
    return std::move(*work);
  };
  updates = co_await offload(pools_, offloader_, make);
}

void Planner::set_warm_up_alarm() {
  net::Time first = net::Time::max();
  for (const auto& pool : pools_.all()) first = std::min(first, first_end(*pool));
  first == net::Time::max() ? warm_up_timer_->stop() : warm_up_timer_->start(first - pools_.loop().now());
}

}  // namespace ketamux::control
