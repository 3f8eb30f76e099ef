#include "proxy/control/planner.h"

#include <algorithm>
#include <set>

#include "proxy/control/offload.h"
#include "proxy/control/views/next_view.h"
#include "proxy/control/views/seniority.h"

namespace ketamux::control {
namespace {

// All but what the notices have to say.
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

// The other proxies rely on the warm-ups of a ring that this one leaves for another file. The keeper's advice says so
// only from the next ring on.
void note_other_file(const std::optional<notices::Ring>& base, notices::Id file, const NoticeKeeper& keeper,
                     PoolReport& report) {
  if (!base || base->file == file || !keeper.has_peers()) return;
  report.has_met_other_file = true;
  report.relied_on_at = report.now;
}

bool has_lost_a_server(const pool::PoolView& last, const PoolReport& report) {
  return std::ranges::any_of(serving(last), [&](pool::ServerId id) { return !report.servers.at(id).is_fit; });
}

// Of a warm-up or a refill.
net::Time first_end(const PoolControl& pool) {
  const std::chrono::milliseconds length = pool.servers().settings().warm_up;
  net::Time first = net::Time::max();
  for (const pool::WarmUp& warm_up : pool.view()->warm_ups) {
    if (!pool.copier().is_awaited()) first = std::min(first, warm_up.start + length);
  }
  for (const auto& [id, server] : pool.view()->servers) {
    if (server.refilling_since) first = std::min(first, end_of_refill(*server.refilling_since, length));
  }
  return first;
}

}  // namespace

void publish_first_view(Pools& pools, const ConfigPtr& config) {
  pool::View view{config};
  std::vector<PoolServers> memberships;  // they keep the monitors until the pools have them
  for (size_t i = 0; i < config->pools.size(); ++i) {
    PoolServers& pool =
        memberships.emplace_back(PoolServers{config, i, std::make_shared<ring::Layout>(config->pools[i].layout())});
    for (const auto& monitor : pool.find_members(pools.context(), {}, nullptr)) monitor->start();
    PoolReport report = plain_report(pool, {}, pools.loop().now());
    report.keys = std::make_shared<pool::RoutedKeys>(*config, i);
    view.pools.push_back(std::make_shared<pool::PoolView>(first_view(report)));
  }
  pools.publish(std::move(view));
}

Planner::Planner(Pools& pools, Publisher& publisher, base::Offloader& offloader)
    : pools_(pools),
      publisher_(publisher),
      offloader_(offloader),
      has_news_(pools.loop(), pools.context().news),
      warm_up_timer_(pools.loop().make_timer([this] { has_news_.raise(); })) {}

void Planner::start() {
  if (tasks_.empty()) tasks_.start(run());
}

// A drain stays with its server, and passes to a new one that takes the name.
void Planner::propose(Proposal proposal) {
  for (const PoolServers& next : proposal.pools) {
    const PoolControl* const last = pools_.find(next.settings().name);
    if (last == nullptr) continue;
    std::set<std::string_view> drained;
    for (const auto& member : last->servers().members) {
      if (last->notices()->keeper.news().drains().contains(member->identity())) drained.insert(member->backend().name);
    }
    for (const auto& member : next.members) {
      if (!member->was_in_a_view() && drained.contains(member->backend().name))
        pools_.notices_for(next.settings())->keeper.set_drained(member->identity(), true);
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
    if (monitor != nullptr) pools_.notices_for(membership.settings())->keeper.set_drained(monitor->identity(), drained);
  };
  for (const auto& each : pools_.all()) set_in(each->servers());
  for (const auto* proposal : {&proposal_, &taken_up_}) {
    if (*proposal) std::ranges::for_each((*proposal)->pools, set_in);
  }
}

base::Task<> Planner::run() {
  for (;;) {
    co_await has_news_.wait();
    has_news_.lower();
    const auto is_awaited = [](const auto& each) { return !each->keeper.is_informed() && !each->keeper.is_remote(); };
    if (std::ranges::any_of(pools_.all_notices(), is_awaited)) continue;
    const std::vector<Done> waiting = std::exchange(waiting_, {});
    taken_up_ = std::exchange(proposal_, std::nullopt);
    bool is_made = false;
    for (int tries = 1; !is_made; ++tries) is_made = co_await make_next_view(tries);
    taken_up_.reset();
    set_warm_up_alarm();
    for (const Done& done : waiting) done();
  }
}

const PoolServers& Planner::next_servers(size_t index) const {
  return taken_up_ ? taken_up_->pools[index] : pools_.all()[index]->servers();
}

// False if another proxy's ring or a server's restart has come first, so that it has to be made again.
base::Task<bool> Planner::make_next_view(int tries) {
  constexpr int kMostTries = 4;
  pool::View next{taken_up_ ? taken_up_->config : pools_.view().config};
  Updates updates;
  for (size_t i = 0; i < next.config->pools.size(); ++i) {
    const pool::View& planned = publisher_.planned();
    const auto last = planned.config == next.config ? planned.pools[i] : planned.pool_named(next.config->pools[i].name);
    next.pools.push_back(last);
    // A source whose warm-up ended while the proposal was prepared has missed writes unnoticed.
    for (const auto& member : next_servers(i).members) {
      const bool has_left = member->was_in_a_view() && (!last || !last->servers.contains(member->id()));
      if (has_left || next_servers(i).distrusts_all) member->distrust();
    }
    if (taken_up_ || tries > 1 || has_news(*pools_.all()[i])) updates.push_back(prepare(i, last));
  }
  if (!updates.empty()) {
    co_await make_views(updates);
    Publisher::Descriptions descriptions(next.pools.size());
    for (Update& update : updates) {
      const conf::Pool& settings = next.config->pools[update.index];
      descriptions[update.index] = pools_.notices_for(settings)->keeper.describer().describe(
          *update.next, settings, update.file, update.base ? &*update.base : nullptr);
      next.pools[update.index] = std::move(update.next);
    }
    auto enacting = publisher_.enact(next, std::move(descriptions), tries < kMostTries);
    const bool is_enacted = co_await enacting;
    if (!is_enacted) co_return false;
    offered_.clear();
  }
  co_return true;
}

bool Planner::has_news(const PoolControl& pool) const {
  if (pool.notices()->keeper.is_remote() && !pool.notices()->keeper.is_informed()) return false;
  return first_end(pool) <= pools_.loop().now() || pool.notices()->keeper.has_plan_news() || pool.copier().has_news() ||
         std::ranges::any_of(pool.monitors(), &Monitor::has_news);
}

PoolReport Planner::report_on(size_t index, const pool::PoolView* last) {
  const PoolServers& next = next_servers(index);
  const conf::Pool& settings = next.settings();
  NoticeKeeper& keeper = pools_.notices_for(settings)->keeper;
  Monitors others = last != nullptr ? pools_.find(settings.name)->monitors() : Monitors();
  if (offered_.contains(settings.name)) std::ranges::copy(offered_[settings.name], std::back_inserter(others));
  PoolReport report = plain_report(next, others, pools_.loop().now());
  keeper.judge(report);
  // Once it has a ring, the other proxies may go on from its next, and they have clients.
  const bool is_serving = report.is_serving = is_serving_ || (keeper.has_peers() && keeper.own().in_use);
  // Another region's proxies all lead to the same items, so a key must not have two of them as places.
  const auto is_proxy = [](const auto& each) { return each.second.abilities && each.second.abilities->is_proxy; };
  report.warm_up = settings.is_remote && std::ranges::any_of(report.servers, is_proxy) ? std::chrono::milliseconds()
                                                                                       : settings.warm_up;
  report.may_warm_up = is_serving && last != nullptr && &pools_.find(settings.name)->notices()->keeper == &keeper;
  report.pool_name = settings.name;
  report.distrusts_all = next.distrusts_all;
  if (last != nullptr) {
    report.keys = last->keys;
    for (const auto& [id, server] : last->servers) {
      if (server.is_out()) report.were_out.insert(id);
    }
    Copier& copier = pools_.find(settings.name)->copier();
    report.copying = copier.take_report();
    if (copier.is_awaited() && has_lost_a_server(*last, report)) report.relied_on_at = report.now;
    for (const auto& entry : copier.failures()) report.failed_givers.insert(entry.first);
  }
  if (taken_up_) {
    const auto keys = std::make_shared<pool::RoutedKeys>(*next.config, next.index);
    if (!report.keys || keys->differs_from(*report.keys)) report.keys = keys;
  }
  return report;
}

Planner::Update Planner::prepare(size_t index, std::shared_ptr<const pool::PoolView> last) {
  const conf::Pool& settings = next_servers(index).settings();
  NoticeKeeper& keeper = pools_.notices_for(settings)->keeper;
  PoolReport report = report_on(index, last.get());
  if (!last) last = std::make_shared<pool::PoolView>(first_view(report));
  // Routes that no request has gone by, such as a file's in a fleet that has others, have kept no key from the pool.
  if (!report.is_serving && last->keys != report.keys) {
    const auto rerouted = std::make_shared<pool::PoolView>(*last);
    rerouted->keys = report.keys;
    last = rerouted;
  }

  Update update{index, last, std::move(report)};
  update.file = keeper.describer().file_of(settings, update.report);
  const notices::Ring* const own = keeper.own().ring_in_use();
  const notices::Ring* const base = keeper.advice().base_for(update.file, *last, keeper.has_peers());
  if (base != nullptr || own != nullptr) update.base = base != nullptr ? *base : *own;
  note_other_file(update.base, update.file, keeper, update.report);
  if (base == nullptr || (own != nullptr && own->shape == base->shape)) return update;
  if (update.report.copying != Copying::off) update.report.copying = Copying::working;  // it is of another ring
  update.translator = keeper.translator();
  update.blobs = keeper.honoured().blobs();
  return update;
}

base::Task<> Planner::make_views(Updates& updates) {
  const auto work = std::make_shared<Updates>(std::move(updates));
  const auto make = [work] {
    for (Update& update : *work) {
      const auto based = update.translator
                             ? update.translator->rebase(*update.last, *update.base, update.blobs, update.report)
                             : std::nullopt;
      if (based) update.report.is_serving = update.report.may_warm_up = true;
      update.next = std::make_shared<pool::PoolView>(next_view(based ? *based : *update.last, update.report));
      update.next->ring_version = update.last->ring_version;
    }
    return std::move(*work);
  };
  updates = co_await offload(pools_, offloader_, make);
}

void Planner::set_warm_up_alarm() {
  net::Time first = net::Time::max();
  for (const auto& pool : pools_.all()) {
    if (!pool->notices()->keeper.is_remote() || pool->notices()->keeper.is_informed())
      first = std::min(first, first_end(*pool));
  }
  first == net::Time::max() ? warm_up_timer_->stop() : warm_up_timer_->start(first - pools_.loop().now());
}

}  // namespace ketamux::control
