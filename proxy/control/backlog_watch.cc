#include "proxy/control/backlog_watch.h"

namespace ketamux::control {
namespace {

using namespace std::chrono_literals;

// A crash loses younger writes unnoticed. Without this, each crash of a busy proxy would empty the other regions.
constexpr auto kLateBacklog = 250ms;
constexpr auto kBetweenBacklogLooks = 50ms;
// So that a slow link does not change the notice all the time.
constexpr auto kLateBacklogHold = 500ms;
constexpr auto kLastingBacklog = 5s;
constexpr size_t kMostRemovedFarPools = 64;

}  // namespace

void BacklogWatch::configure(const conf::Config& config) {
  // A pool that is far no more still gets what it lacks, and stays in the same notices until then.
  for (auto each = far_.begin(); each != far_.end();) {
    auto& [name, far] = *each;
    const bool is_behind = far.state->backlog.summary().since.has_value();
    const bool stays = config.pool_named(name) != conf::Config::kNoPool;
    std::erase_if(far.sources,
                  [&](const auto& source) { return !is_behind || config.pool_named(source) == conf::Config::kNoPool; });
    if (!stays && is_behind)
      events_.add(
          log::Level::warning,
          fmt::format("pool {} is removed, and lacks writes; it gets them if it returns before this process ends",
                      name),
          {name});
    if (!stays) removed_.push_back({std::move(far), loop_.now() + kLastingBacklog});
    each = stays && is_behind ? std::next(each) : far_.erase(each);
  }
  while (removed_.size() > kMostRemovedFarPools) removed_.pop_front();
  for (size_t i = 0; i < config.pools.size(); ++i) {
    pools_[i]->notices()->keeper.set_backlogs({});
    for (const std::string& name : config.far_pools_of(i)) {
      if (config.pool_named(name) == conf::Config::kNoPool) continue;
      Far& far = far_[name];
      far.state = pool_named(name).shared_state();
      far.losses = far.state->backlog.summary().losses;
      far.names = {name};
      for (const conf::Backend& backend : config.pools[config.pool_named(name)].backends)
        far.names.insert(backend.address.canonical());
      if (std::ranges::count(far.sources, config.pools[i].name) == 0) far.sources.push_back(config.pools[i].name);
    }
  }
  for (const auto& entry : far_)
    entry.second.state->backlog.set_limit(std::min(config.limits.journal, config.limits.memory / 16) / far_.size());
  look(false);
}

void BacklogWatch::look(bool is_stopping) {
  if (far_.empty()) return;
  pass_on_removed();
  const net::Time now = loop_.now();
  std::map<std::string, notices::Ids> late;
  for (auto& [name, far] : far_) {
    const notices::Id id = ring::xxh3(name);
    freshness::Backlog& backlog = far.state->backlog;
    for (const std::string& source : far.sources) {
      if (pool_named(source).notices()->keeper.take_lost_backlog(id)) backlog.lose(now);
    }
    const freshness::Backlog::Summary summary = backlog.summary();
    if (summary.has_missed || now - summary.since.value_or(now) >= kLateBacklog)
      far.late_until = now + kLateBacklogHold;
    for (const std::string& source : far.sources) {
      notices::Ids& ids = late[source];
      if (is_stopping ? summary.since.has_value() : now < far.late_until) ids.insert(id);
    }
    announce(name, far, summary);
  }
  for (const auto& [source, ids] : late) pool_named(source).notices()->keeper.set_backlogs(ids);
  is_stopping ? timer_->stop() : timer_->start(kBetweenBacklogLooks);
}

void BacklogWatch::pass_on_removed() {
  for (auto each = removed_.begin(); each != removed_.end();) {
    const auto heir = std::ranges::find_if(far_, [&](const auto& entry) {
      return std::ranges::find_first_of(entry.second.names, each->far.names) != entry.second.names.end();
    });
    const bool is_complete = loop_.now() >= each->complete_at;
    const bool is_due = heir != far_.end() && (!std::exchange(each->is_passed_on, true) || is_complete);
    if (const auto saved = is_due ? each->far.state->backlog.save() : std::nullopt)
      heir->second.state->backlog.restore(*saved);
    each =
        is_complete && (is_due || !each->far.state->backlog.summary().since) ? removed_.erase(each) : std::next(each);
  }
}

void BacklogWatch::announce(const std::string& name, Far& far, const freshness::Backlog::Summary& backlog) {
  const bool is_lasting = loop_.now() - backlog.since.value_or(loop_.now()) >= kLastingBacklog;
  if (backlog.losses != std::exchange(far.losses, backlog.losses) && !std::exchange(far.is_loss_announced, true)) {
    events_.add(log::Level::warning,
                fmt::format("pool {} has missed writes whose keys are lost, since its backlog has overflowed or a "
                            "proxy has ended with one; it is flushed as soon as it answers",
                            name),
                {name});
  } else if (is_lasting && !far.is_loss_announced && !std::exchange(far.is_announced, true)) {
    events_.add(log::Level::warning,
                fmt::format("pool {} is behind, and its clients may read old values: {}", name,
                            backlog.trouble.empty() ? "it is slow" : backlog.trouble),
                {.pool = name, .cause = backlog.trouble});
  } else if (!backlog.needs_flush && !is_lasting && (far.is_announced || far.is_loss_announced)) {
    far.is_announced = far.is_loss_announced = false;
    events_.add(log::Level::info, fmt::format("pool {} has caught up", name), {name});
  }
}

PoolControl& BacklogWatch::pool_named(const std::string& name) const {
  return **std::ranges::find(pools_, name, &PoolControl::name);
}

}  // namespace ketamux::control
