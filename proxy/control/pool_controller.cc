#include "proxy/control/pool_controller.h"

#include <algorithm>

#include "proxy/control/announcements.h"
#include "ring/xxh3.h"

namespace ketamux::control {

namespace {

using routing::Snapshot;

// Copies count their CAS alike, so a token of one could match another by chance. Far apart, they cannot. The offset
// comes from the address so that all proxies agree, and tokens stay below 2^53 for clients that hold them as doubles.
uint64_t cas_offset_of(const conf::Pool& pool, const conf::Backend& backend) {
  return pool.ring.replicas > 1 ? ring::xxh3(backend.address.text()) >> 12 : 0;
}

}  // namespace

PoolController::PoolController(const PoolContext& context, const ConfigPtr& config, size_t pool)
    : events_(context.events),
      removed_(context.removed),
      context_{context.thread, context.resolver, context.budget, [this](Monitor& monitor) { note_change(monitor); }},
      history_(std::make_shared<ring::Layout>(config->pools[pool].layout()),
               std::make_shared<freshness::Scope>(*config, pool)),
      roster_{config, &config->pools[pool], history_.layout(), history_.scope(), {}},
      reconcile_timer_(context.thread.loop.make_timer([this] { reconcile(); })),
      proposal_timer_(context.thread.loop.make_timer([this] { reconcile(); })),
      start_timer_(context.thread.loop.make_timer([this] { report_started(); })),
      warm_up_timer_(context.thread.loop.make_timer([this] {
        must_publish_ = true;
        reconcile();
      })) {
  // The workers may hold on to the pool for longer than this lives.
  const auto on_adopted = [&loop = context.thread.loop, weak = std::weak_ptr(reconcile_timer_)] {
    loop.post([weak] {
      if (const auto timer = weak.lock()) timer->start({});
    });
  };
  shared_ = std::make_shared<routing::SharedPool>(context.bell, config->threads, on_adopted);
  roster_.fill(context_, {});
  publish();
}

void PoolController::start(const std::vector<std::string>& suspect, Done started) {
  when_started_ = std::move(started);
  start_timer_->start(roster_.pool->timeout);
  for (const auto& monitor : roster_.monitors) {
    if (std::ranges::count(suspect, monitor->backend().address.text()) != 0) monitor->distrust();
    monitor->start();
  }
  reconcile_soon();
}

void PoolController::report_started() {
  if (when_started_) std::exchange(when_started_, nullptr)();
}

void PoolController::reconfigure(ConfigPtr config, const freshness::Scope& scope, Done done) {
  const conf::Pool& pool = config->pools[config->pool_named(name())];
  Roster next{std::move(config), &pool, history_.layout_for(pool.ring, pool.members()), roster_.scope, {}};
  if (scope.gains_over(*next.scope) || next.scope->gains_over(scope))
    next.scope = std::make_shared<freshness::Scope>(scope);
  Monitors known = all_monitors();
  if (proposal_) known.insert(known.end(), proposal_->monitors.begin(), proposal_->monitors.end());
  next.fill(context_, known);
  for (const auto& monitor : next.monitors) {
    if (monitor->is_started()) continue;
    monitor->distrust();  // whatever it holds, it did not keep up with the writes of this pool
    monitor->start();
  }
  if (!proposal_) {
    // The ring stands still meanwhile, so a new server that does not answer is not waited for long.
    const net::Duration patience = std::min<net::Duration>(pool.timeout, std::chrono::seconds(1));
    proposal_deadline_ = context_.thread.loop.now() + patience;
  }
  proposal_ = std::move(next);
  survey_.reset();
  if (done) waiting_.push_back(std::move(done));
  reconcile_soon();
}

void PoolController::set_drained(const std::string& backend, bool drained, Done done) {
  for (const Roster* roster : {&roster_, proposal_ ? &*proposal_ : &roster_}) {
    if (Monitor* const monitor = roster->find(backend)) monitor->set_drained(drained);
  }
  waiting_.push_back(std::move(done));
  reconcile_soon();
}

void PoolController::distrust_all() {
  for (const auto& monitor : all_monitors()) monitor->shared()->journal.distrust_all();
}

void PoolController::retire() {
  for (const auto& monitor : roster_.monitors) removed_.add(*monitor);
  release_waiters();
}

void PoolController::release_waiters() {
  for (const Done& done : std::exchange(waiting_, {})) done();
}

void PoolController::note_change(Monitor& monitor) {
  if (!std::exchange(monitor.shown.is_queued, true)) changed_.push_back(monitor.weak_from_this());
  reconcile_soon();
}

// Runs from a timer, so that all the news of one turn makes one snapshot.
void PoolController::reconcile() {
  if (!shared_->board.is_adopted_by_all()) return;
  bool differs = must_publish_ || survey_ || proposal_ || when_started_ || !waiting_.empty();
  bool has_moved = false;
  for (const auto& weak : std::exchange(changed_, {})) {
    const auto monitor = weak.lock();
    if (!monitor) continue;
    differs = tend(*monitor) || differs;
    if (monitor->locator().moved_to().empty()) continue;
    differs = true;
    has_moved = has_moved || (roster_.index_of(*monitor) != ring::kNobody && !proposal_);
  }
  if (has_moved) return reconfigure(roster_.config, *roster_.scope, nullptr);
  if (!differs || (proposal_ && !is_proposal_ready())) return;
  if (!change_ring(proposal_ ? *proposal_ : roster_)) return;

  if (proposal_) take_up_proposal();
  tend_warm_up();
  publish();
  announce_states(roster_, events_);
  const auto is_known = [](const auto& monitor) {
    return monitor->locator().was_looked_up() &&
           (monitor->state() != State::recovering || monitor->health().is_failing_probes());
  };
  if (std::ranges::all_of(roster_.monitors, is_known)) report_started();
  release_waiters();
}

// True if the monitor is not as it was last shown.
bool PoolController::tend(Monitor& monitor) {
  monitor.shown.is_queued = false;
  if (monitor.is_reachable() || !removed_.may_still_write_to(monitor)) monitor.work();
  if (monitor.take_restart_hint()) check_floors(monitor);
  return monitor.state() != monitor.shown.state || monitor.is_reachable() != monitor.shown.is_reachable ||
         monitor.locator().endpoint() != monitor.shown.endpoint;
}

bool PoolController::is_proposal_ready() const {
  const net::Duration left = proposal_deadline_ - context_.thread.loop.now();
  const auto is_coming = [&](const auto& monitor) {
    return roster_.index_of(*monitor) == ring::kNobody && monitor->state() == State::recovering &&
           !monitor->health().is_failing_probes();
  };
  if (left <= net::Duration::zero() || std::ranges::none_of(proposal_->monitors, is_coming)) return true;
  proposal_timer_->start(left);
  return false;
}

// Fills in floors that could not be read in time, and drops those of a server that has restarted.
void PoolController::check_floors(Monitor& monitor) {
  const size_t index = roster_.index_of(monitor);
  freshness::Journal& journal = monitor.shared()->journal;
  if (index == ring::kNobody || (!history_.has_floors(index) && journal.floor() == freshness::kNoFloor)) return;
  monitor.line().read_floor([this, index, &journal, changes = history_.changes()](auto reading) {
    if (!reading || changes != history_.changes()) return;
    journal.revise_floor(*reading);
    if (!history_.revise(index, *reading)) return;
    must_publish_ = true;
    reconcile_soon();
  });
}

// False while the floors are being read.
bool PoolController::change_ring(const Roster& next) {
  freshness::History::Next change{next.layout, next.scope, next.live(), {}, {}};
  for (const auto& monitor : next.monitors) {
    const size_t origin = roster_.index_of(*monitor);
    if (origin == ring::kNobody && monitor->shown.index != ring::kNobody)
      change.returning.push_back(change.origins.size());
    change.origins.push_back(origin);
  }
  const bool needs_floors = history_.needs_floors(change);
  if (needs_floors && !survey_) survey_.emplace(context_.thread.loop, next.monitors, [this] { reconcile_soon(); });
  if (needs_floors && !survey_->is_done()) return false;

  if (history_.is_change(change)) {
    if (!when_started_) warm_up_.begin(history_, roster_, change, context_.thread.loop.now());
    const auto over_all = history_.change(change, needs_floors ? survey_->floors() : std::vector<freshness::Floor>());
    for (size_t i = 0; i < over_all.size(); ++i) next.monitors[i]->shared()->journal.raise_floor(over_all[i]);
    shares_.clear();
    must_publish_ = true;
  }
  survey_.reset();
  return true;
}

void PoolController::take_up_proposal() {
  const Roster before = std::exchange(roster_, *std::exchange(proposal_, std::nullopt));
  announce_moves(before, events_);
  for (size_t i = 0; i < roster_.monitors.size(); ++i) {
    roster_.monitors[i]->reconfigure(*roster_.config, *roster_.pool, roster_.pool->backends[i]);
    roster_.monitors[i]->shown.index = i;
  }
  for (const auto& monitor : before.monitors) {
    if (roster_.index_of(*monitor) != ring::kNobody) continue;
    monitor->set_drained(false);
    removed_.add(*monitor);
  }
  must_publish_ = true;
}

void PoolController::tend_warm_up() {
  const net::Time now = context_.thread.loop.now();
  if (warm_up_.trim(roster_, now)) must_publish_ = true;
  if (warm_up_.is_active()) warm_up_timer_->start(warm_up_.first_start() + roster_.pool->warm_up - now);
  if (warm_up_.is_active() == published_->source_rings.empty())
    announce_warm_up(*roster_.pool, warm_up_.is_active(), events_);
}

// Only if there is news.
void PoolController::publish() {
  const Monitors all = all_monitors();
  std::vector<Snapshot::Backend> backends;
  for (const auto& monitor : all) {
    if (backends.size() < roster_.monitors.size()) {
      monitor->shown.index = backends.size();
    } else {
      monitor->shown.state = monitor->state();
    }
    monitor->shown.endpoint = monitor->locator().endpoint();
    monitor->shown.is_reachable = monitor->is_reachable();
    backends.push_back({monitor->shared(), monitor->shown.endpoint, monitor->shown.is_reachable,
                        cas_offset_of(*roster_.pool, monitor->backend())});
  }
  if (!std::exchange(must_publish_, false) && backends == published_->backends) return;

  const auto next = std::make_shared<Snapshot>(Snapshot{shared_->board.version() + 1, roster_.config, roster_.pool,
                                                        history_, std::move(backends), warm_up_.source_rings(all)});
  next->holds_writes = published_ && (published_->spreads_keys() || next->spreads_keys());
  published_ = next;
  shared_->board.publish(next);
}

Monitors PoolController::all_monitors() const {
  Monitors all = roster_.monitors;
  std::ranges::copy(warm_up_.leaving(roster_), std::back_inserter(all));
  return all;
}

bool PoolController::is_ready() const {
  return std::ranges::any_of(roster_.monitors, [](const auto& monitor) {
    return monitor->shown.state == State::up && monitor->health().is_credible();
  });
}

std::vector<std::string> PoolController::suspect_backends() const {
  std::vector<std::string> addresses;
  for (const auto& each : roster_.monitors) {
    const Monitor& monitor = *each;
    const auto summary = monitor.shared()->journal.summary();
    if (monitor.state() != State::up || summary.has_work || summary.has_doubts)
      addresses.push_back(monitor.backend().address.text());
  }
  return addresses;
}

PoolStatus PoolController::status() {
  if (shares_.empty()) shares_ = history_.ring().shares();
  PoolStatus status{roster_.pool, {}, {}, {}};
  for (const auto& monitor : all_monitors()) {
    const size_t index = roster_.index_of(*monitor);
    (index == ring::kNobody ? status.leaving : status.backends)
        .push_back({&monitor->backend(), monitor->shared().get(), monitor->shown.state,
                    index == ring::kNobody ? 0 : shares_[index], monitor->shown.ejections, monitor->last_error()});
  }
  if (warm_up_.is_active()) {
    status.warm_up_left = std::max<net::Duration>(
        warm_up_.last_start() + roster_.pool->warm_up - context_.thread.loop.now(), std::chrono::seconds(1));
  }
  return status;
}

}  // namespace ketamux::control
