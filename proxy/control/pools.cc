#include "proxy/control/pools.h"

#include <algorithm>

#include "proxy/control/views/next_view.h"

namespace ketamux::control {
namespace {

bool notes_keys(const pool::PoolView& view) {
  const auto notes_in = [](const pool::Epoch& then) {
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

Pools::Pools(net::ThreadContext& thread, net::Resolver& resolver, Events& events, const conf::Config& config,
             uint64_t seed)
    : context_{thread, resolver, seed, config.fleet.has_value(), base::Signal(thread.loop)},
      events_(events),
      channel_(config.threads, [&loop = thread.loop, adopted = alive_.guard([this] {
                 context_.view_is_adopted.raise();
               })] { loop.post(adopted); }) {
  context_.used_notes.born = thread.loop.now().time_since_epoch() + thread.loop.calendar_offset();
}

void Pools::publish(pool::View view) {
  const pool::View before = std::exchange(view_, std::move(view));
  ++number_;
  if (view_.config != before.config) ++config_number_;
  context_.journal_budget->limit = config().limits.journal;
  context_.journal_budget->journals = config().backend_count();
  take_pools();
  if (on_publishing_) on_publishing_();
  publish_snapshot(before.config.get());
}

void Pools::take_pools() {
  List next;
  for (size_t i = 0; i < view_.pools.size(); ++i) {
    const auto known = std::ranges::find(pools_, config().pools[i].name, &PoolControl::name);
    next.push_back(known != pools_.end() ? *known : std::make_shared<PoolControl>(context_, events_, config().threads));
    next.back()->take_view(view_, i, number_);
  }
  for (const auto& pool : pools_) {
    if (std::ranges::count(next, pool) == 0) pool->retire();
  }
  pools_ = std::move(next);
  const std::vector<net::Endpoint> removed = context_.removed_servers.take_just_removed();
  // Also those that are still being prepared for a later view, and may have read their floor already.
  for (const auto& entry : context_.monitors) entry.second->catch_up().succeed(removed);

  Monitors awaited;
  for (size_t i = 0; view_.bridge_to && i < view_.bridge_to->pools.size(); ++i) {
    for (const auto& entry : view_.bridge_to->pools[i]->servers)
      awaited.push_back(monitor_for(context_, *view_.bridge_to, i, entry.first));
  }
  awaited_ = std::move(awaited);
}

void Pools::publish_snapshot(const conf::Config* config_before) {
  const conf::Limits& limits = config().limits;
  // The cleared keys get half as much as the journals, on top of that.
  const size_t cleared_keys_bytes = limits.journal / 2;
  const bool notes = std::ranges::any_of(view_.pools, [](const auto& pool) { return notes_keys(*pool); });
  if (!notes || (config_before != nullptr && config_before->limits.journal != limits.journal)) cleared_keys_.reset();
  if (notes && !cleared_keys_) cleared_keys_ = std::make_shared<freshness::ClearedKeys>(cleared_keys_bytes);

  auto snapshot = std::make_shared<pool::Snapshot>(
      pool::Snapshot{number_, config_number_, view_, context_.is_in_fleet ? &permit_ : nullptr});
  snapshot->cleared_keys = cleared_keys_;
  size_t table_bytes = notes ? cleared_keys_bytes : 0;
  for (const auto& pool : pools_) {
    pool->add_to(*snapshot);
    table_bytes += bytes_of_rings(*pool->view());
  }
  memory().budget().limit = memory_for_requests(limits, table_bytes);
  context_.view_is_adopted.lower();
  channel_.publish(std::move(snapshot));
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
