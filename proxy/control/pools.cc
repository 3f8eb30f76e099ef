#include "proxy/control/pools.h"

#include <algorithm>

#include "conf/footprint.h"
#include "proxy/control/views/next_view.h"

namespace ketamux::control {
namespace {

bool notes_keys(const pool::PoolView& view) {
  const auto notes = [](const auto& entry) { return entry.second.notes_keys; };
  const auto notes_in = [&](const pool::Epoch& then) { return std::ranges::any_of(then.floors, notes); };
  return std::ranges::any_of(view.standing->epochs, notes_in) ||
         std::ranges::any_of(view.standing->floors_over_all, notes);
}

}  // namespace

Pools::Pools(net::ThreadContext& thread, net::Resolver& resolver, Events& events, const conf::Config& config, Self self)
    : self_(std::move(self)),
      is_in_fleet_(config.fleet),
      context_{thread, resolver, self_.seed},
      events_(events),
      channel_(config.threads, [&loop = thread.loop, adopted = alive_.guard([this] {
                 context_.view_is_adopted.raise();
               })] { loop.post(adopted); }) {
  context_.poster_for = [this](const conf::Pool& settings) {
    const std::shared_ptr<PoolNotices> notices = notices_for(settings);
    return std::shared_ptr<Poster>(notices, &notices->keeper);
  };
}

std::shared_ptr<PoolNotices> Pools::notices_for(const conf::Pool& settings) {
  std::weak_ptr<PoolNotices>& known = notices_[{settings.name, settings.cache()}];
  std::shared_ptr<PoolNotices> notices = known.lock();
  if (!notices) known = notices = std::make_shared<PoolNotices>(context_, self_, settings, is_in_fleet_);
  return notices;
}

void Pools::forget(const PoolNotices& notices) {
  std::erase_if(notices_,
                [&](const auto& entry) { return entry.second.expired() || entry.second.lock().get() == &notices; });
}

std::vector<std::shared_ptr<PoolNotices>> Pools::all_notices() const {
  std::vector<std::shared_ptr<PoolNotices>> all;
  for (const auto& entry : notices_) {
    if (!entry.second.expired()) all.push_back(entry.second.lock());
  }
  return all;
}

void Pools::publish(pool::View view) {
  const pool::View before = std::exchange(view_, std::move(view));
  ++number_;
  if (view_.config != before.config) take_config();
  view_.config != before.config ? take_pools() : take_views();
  if (view_.config != before.config) backlog_watch_.configure(config());
  if (on_publishing_) on_publishing_();
  publish_snapshot(before.config.get());
}

// A file that is too large has been refused, but discovery and a fleet bring backends too.
void Pools::take_config() {
  ++config_number_;
  context_.journal_budget->journals = config().backend_count();
  const conf::Footprint footprint(config());
  context_.journal_budget->limit = conf::memory_for_journals(config().limits, footprint.in_a_reload());
  bytes_for_config_ = footprint.state + footprint.rings;
  const std::string excess = conf::why_too_large(config());
  if (!std::exchange(is_too_large_, !excess.empty()) && is_too_large_) events_.add(log::Level::warning, excess);
}

void Pools::take_views() {
  for (size_t i = 0; i < pools_.size(); ++i) pools_[i]->take_view(view_, i, number_, pools_[i]->notices());
}

void Pools::take_pools() {
  List next;
  for (size_t i = 0; i < view_.pools.size(); ++i) {
    const auto known = std::ranges::find(pools_, config().pools[i].name, &PoolControl::name);
    next.push_back(known != pools_.end() ? *known : std::make_shared<PoolControl>(context_, events_, config().threads));
    next.back()->take_view(view_, i, number_, notices_for(config().pools[i]));
  }
  for (const auto& pool : pools_) {
    if (std::ranges::count(next, pool) == 0) pool->retire();
  }
  pools_ = std::move(next);
}

void Pools::publish_snapshot(const conf::Config* config_before) {
  const conf::Limits& limits = config().limits;
  // The cleared keys get half as much as the journals, on top of that.
  const size_t cleared_keys_bytes = limits.journal / 2;
  const bool notes = std::ranges::any_of(view_.pools, [](const auto& pool) { return notes_keys(*pool); });
  // A successor's floors come with its second view.
  const bool is_first = !view_.pools.front()->standing->permit->holds(loop());
  if ((!notes && !is_first) || (config_before != nullptr && config_before->limits.journal != limits.journal))
    cleared_keys_.reset();
  if (notes && !cleared_keys_) cleared_keys_ = std::make_shared<freshness::ClearedKeys>(cleared_keys_bytes);

  auto snapshot = std::make_shared<pool::Snapshot>(pool::Snapshot{number_, config_number_, view_});
  snapshot->cleared_keys = cleared_keys_;
  for (const auto& pool : pools_) pool->add_to(*snapshot);
  memory().budget().limit = conf::memory_for_requests(
      limits, bytes_for_config_ + bytes_of_rings(view_) + (cleared_keys_ ? cleared_keys_bytes : 0));
  context_.view_is_adopted.lower();
  channel_.publish(std::move(snapshot));
}

void Pools::fall_silent() {
  context_.is_leaving = context_.is_silent = true;
  for (const auto& each : all_notices()) each->keeper.fall_silent();
}

void Pools::restore_cleared_keys(std::string_view table) {
  if (table.empty()) return;
  cleared_keys_ = std::make_shared<freshness::ClearedKeys>(config().limits.journal / 2);
  cleared_keys_->restore(table);
}

base::Task<> Pools::wait_until_adopted() {
  while (!context_.view_is_adopted.is_raised()) co_await context_.view_is_adopted.wait();
}

PoolControl* Pools::find(std::string_view name) const {
  const auto found = std::ranges::find(pools_, name, &PoolControl::name);
  return found == pools_.end() ? nullptr : found->get();
}

Monitor* Pools::monitor(pool::ServerId id) const {
  const auto found = context_.monitors.find(id);
  return found == context_.monitors.end() ? nullptr : found->second;
}

Monitors Pools::monitors() const {
  Monitors all;
  for (const auto& pool : pools_) std::ranges::move(pool->monitors(), std::back_inserter(all));
  return all;
}

}  // namespace ketamux::control
