#include "proxy/control/rollout.h"

#include <algorithm>

#include "proxy/control/floor_survey.h"
#include "proxy/control/offload.h"
#include "proxy/control/views/next_view.h"

namespace ketamux::control {
namespace {

bool notes_keys(const shared::PoolView& view) {
  const auto notes_in = [](const shared::Epoch& then) {
    return std::ranges::any_of(then.floors, [](const auto& entry) { return entry.second.notes_keys; });
  };
  return std::ranges::any_of(view.past, notes_in) ||
         std::ranges::any_of(view.servers, [](const auto& entry) { return entry.second.floor_over_all.notes_keys; });
}

// Rings and tables beyond a few megabytes come out of limits.memory. Requests keep half, and room for the largest
// value.
size_t memory_for_requests(const conf::Limits& limits, size_t table_bytes) {
  constexpr size_t kUncounted = size_t{4} << 20;
  const size_t least = std::max(limits.memory / 2, 2 * limits.largest_value());
  return limits.memory - std::min(std::max(table_bytes, kUncounted) - kUncounted, limits.memory - least);
}

}  // namespace

Rollout::Rollout(MonitorContext& context, Events& events, base::Offloader& offloader, size_t workers)
    : context_(context),
      events_(events),
      offloader_(offloader),
      channel_(workers, [&loop = context.thread.loop,
                         adopted = alive_.guard([this] { context_.view_is_adopted.raise(); })] { loop.post(adopted); }),
      has_news_(context.thread.loop),
      warm_up_timer_(context.thread.loop.make_timer([this] { on_news(); })) {}

void Rollout::publish_first(Proposal proposal) { publish(proposal.config, pools_for(std::move(proposal.pools))); }

void Rollout::propose(Proposal proposal) {
  proposal_ = std::move(proposal);
  on_news();
}

void Rollout::when_in_effect(Done done) {
  waiting_.push_back(std::move(done));
  on_news();
}

base::Task<> Rollout::run() {
  co_await context_.view_is_adopted.wait();
  for (;;) {
    co_await has_news_.wait();
    has_news_.lower();
    const std::vector<Done> waiting = std::exchange(waiting_, {});
    const ConfigPtr config = proposal_ ? proposal_->config : config_;
    PoolList pools = proposal_ ? pools_for(std::exchange(proposal_, std::nullopt)->pools) : pools_;
    Updates updates;
    for (const auto& pool : pools) {
      if (pool->has_news()) updates.push_back({pool.get(), pool->view()});
    }
    if (!updates.empty()) {
      co_await gather_reports(updates);
      co_await make_views(updates);
      for (Update& update : updates) update.pool->take_view(std::move(update.view), update.report, view_number_ + 1);
      publish(config, std::move(pools));
      co_await context_.view_is_adopted.wait();
    }
    set_warm_up_alarm();
    for (const Done& done : waiting) done();
  }
}

Rollout::PoolList Rollout::pools_for(std::vector<Membership> memberships) {
  PoolList pools;
  for (Membership& membership : memberships) {
    const auto known = std::ranges::find(pools_, membership.settings().name, &PoolControl::name);
    if (known == pools_.end()) {
      pools.push_back(std::make_shared<PoolControl>(context_, events_, std::move(membership)));
    } else {
      pools.emplace_back(*known)->propose(std::move(membership));
    }
  }
  return pools;
}

// More may happen while floors are read, so the reports are then taken anew.
base::Task<> Rollout::gather_reports(Updates& updates) {
  Floors floors;
  for (;;) {
    Monitors unsurveyed;
    for (auto& [pool, last, report] : updates) {
      report = pool->report();
      if (!needs_floors(*last, report)) continue;
      for (const auto& member : pool->next_members()) {
        if (floors.contains(member->id())) {
          report.new_floors[member->id()] = floors[member->id()];
        } else {
          unsurveyed.push_back(member);
        }
      }
    }
    if (unsurveyed.empty()) co_return;
    FloorSurvey survey(context_.thread);
    co_await survey.run(unsurveyed, floors);
  }
}

base::Task<> Rollout::make_views(Updates& updates) {
  const auto work = std::make_shared<Updates>(std::move(updates));
  const std::function<void()> make = [work, number = view_number_ + 1] {
    for (Update& update : *work)
      update.view = std::make_shared<shared::PoolView>(next_view(*update.view, update.report, number));
  };
  co_await offload(context_, offloader_, make);
  updates = std::move(*work);
}

void Rollout::publish(ConfigPtr config, PoolList pools) {
  for (const auto& pool : pools_) {
    if (std::ranges::count(pools, pool) == 0) pool->retire();
  }
  pools_ = std::move(pools);
  const std::vector<net::Endpoint> removed = context_.removed_servers.take_just_removed();
  for (const auto& pool : pools_) {
    for (const auto& monitor : pool->monitors()) monitor->succeed(removed);
  }
  const ConfigPtr before = std::exchange(config_, std::move(config));
  if (config_ != before) ++config_number_;

  // The cleared keys get half as much as the journals, on top of that.
  const size_t cleared_keys_bytes = config_->limits.journal / 2;
  const bool notes = std::ranges::any_of(pools_, [](const auto& pool) { return notes_keys(*pool->view()); });
  if (!notes || (before && before->limits.journal != config_->limits.journal)) cleared_keys_.reset();
  if (notes && !cleared_keys_) cleared_keys_ = std::make_shared<shared::ClearedKeys>(cleared_keys_bytes);

  auto snapshot =
      std::make_shared<shared::Snapshot>(shared::Snapshot{.view = {++view_number_, config_number_, config_}});
  snapshot->cleared_keys = cleared_keys_;
  size_t table_bytes = notes ? cleared_keys_bytes : 0;
  for (const auto& pool : pools_) {
    pool->add_to(*snapshot);
    table_bytes += bytes_of_rings(*pool->view());
  }
  memory().budget().limit = memory_for_requests(config_->limits, table_bytes);
  context_.view_is_adopted.lower();
  channel_.publish(std::move(snapshot));
}

void Rollout::set_warm_up_alarm() {
  net::Time first = net::Time::max();
  for (const auto& pool : pools_) first = std::min(first, pool->first_end_of_warm_up().value_or(first));
  first == net::Time::max() ? warm_up_timer_->stop() : warm_up_timer_->start(first - context_.thread.loop.now());
}

PoolControl* Rollout::find(std::string_view name) const {
  const auto found = std::ranges::find(pools_, name, &PoolControl::name);
  return found == pools_.end() ? nullptr : found->get();
}

}  // namespace ketamux::control
