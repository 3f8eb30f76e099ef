#include "proxy/control/pool_controller.h"

#include <algorithm>

#include "proxy/control/announcements.h"

namespace ketamux::control {

using routing::Snapshot;

PoolController::PoolController(net::ThreadContext& thread, net::Resolver& resolver, Events& events,
                               std::shared_ptr<const conf::Config> config)
    : events_(events),
      context_{thread, resolver, std::make_shared<freshness::JournalBudget>(),
               [this](Monitor& monitor) { note_change(monitor); }},
      history_(std::make_shared<ring::Layout>(config->pool.layout())),
      roster_(Roster::make(std::move(config), history_.layout(), context_, {})),
      board_([this] { context_.thread.loop.post([this] { reconcile_soon(); }); }),
      reconcile_timer_(thread.loop.make_timer([this] { reconcile(); })),
      proposal_timer_(thread.loop.make_timer([this] { reconcile(); })),
      start_timer_(thread.loop.make_timer([this] { report_started(); })) {
  publish();
}

void PoolController::start(const std::vector<std::string>& suspect, Done started) {
  when_started_ = std::move(started);
  start_timer_->start(roster_.config->pool.timeout);
  for (const auto& monitor : roster_.monitors) {
    if (std::ranges::count(suspect, monitor->backend().address.text()) != 0) monitor->distrust();
    monitor->start();
  }
  reconcile_soon();
}

void PoolController::report_started() {
  if (when_started_) std::exchange(when_started_, nullptr)();
}

void PoolController::reconfigure(std::shared_ptr<const conf::Config> config, Done done) {
  auto layout = history_.layout_for(config->pool.ring, config->pool.members());
  Roster next =
      Roster::make(std::move(config), std::move(layout), context_, {&roster_, proposal_ ? &*proposal_ : &roster_});
  for (const auto& monitor : next.monitors) {
    if (monitor->is_started()) continue;
    monitor->distrust();  // whatever it holds, it did not keep up with the writes of this pool
    monitor->start();
  }
  if (!proposal_) {
    // The ring stands still meanwhile, so a new server that does not answer is not waited for long.
    const net::Duration patience = std::min<net::Duration>(next.config->pool.timeout, std::chrono::seconds(1));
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

void PoolController::note_change(Monitor& monitor) {
  if (!std::exchange(monitor.shown.is_queued, true)) changed_.push_back(monitor.weak_from_this());
  reconcile_soon();
}

// Runs from a timer, so that all the news of one turn makes one snapshot.
void PoolController::reconcile() {
  if (!board_.is_adopted_by_all()) return;
  bool differs = must_publish_ || survey_ || proposal_ || when_started_ || !waiting_.empty();
  bool has_moved = false;
  for (const auto& weak : std::exchange(changed_, {})) {
    const auto monitor = weak.lock();
    if (!monitor) continue;
    differs = tend(*monitor) || differs;
    has_moved = has_moved || (!monitor->locator().moved_to().empty() && !proposal_);
  }
  if (has_moved) return reconfigure(roster_.config, nullptr);
  if (!differs || (proposal_ && !is_proposal_ready())) return;
  if (!change_ring(proposal_ ? *proposal_ : roster_)) return;

  if (proposal_) take_up_proposal();
  if (must_publish_ || roster_.backends() != published_->backends) publish();
  announce_states(roster_, events_);
  const auto is_known = [](const auto& monitor) {
    return monitor->locator().was_looked_up() &&
           (monitor->state() != State::recovering || monitor->health().is_failing_probes());
  };
  if (std::ranges::all_of(roster_.monitors, is_known)) report_started();
  for (const Done& done : std::exchange(waiting_, {})) done();
}

// True if the monitor is not as it was last shown.
bool PoolController::tend(Monitor& monitor) {
  monitor.shown.is_queued = false;
  if (!is_held_by_a_removed_backend(monitor)) monitor.work();
  if (monitor.take_restart_hint()) check_floors(monitor);
  return monitor.state() != monitor.shown.state || monitor.locator().endpoint() != monitor.shown.endpoint;
}

// A server that was removed and is added again may still run writes from before, which would land above its new floor.
bool PoolController::is_held_by_a_removed_backend(const Monitor& monitor) {
  if (monitor.state() != State::recovering) return false;
  removed_.remove_if([](const auto& entry) { return entry.second.expired(); });
  return std::ranges::any_of(removed_, [&](const auto& entry) {
    const auto old = entry.second.lock();
    return old && entry.first == monitor.locator().endpoint() && old->journal.summary().has_doubts;
  });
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
  freshness::History::Next change{next.layout, next.live(), {}};
  for (const auto& monitor : next.monitors) change.origins.push_back(roster_.index_of(*monitor));
  const bool needs_floors = history_.needs_floors(change);
  if (needs_floors && !survey_) survey_.emplace(context_.thread.loop, next.monitors, [this] { reconcile_soon(); });
  if (needs_floors && !survey_->is_done()) return false;

  if (history_.is_change(change)) {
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
  announce_changes(before, roster_, events_);
  for (size_t i = 0; i < roster_.monitors.size(); ++i) {
    roster_.monitors[i]->reconfigure(*roster_.config, roster_.config->pool.backends[i]);
    roster_.monitors[i]->shown.index = i;
  }
  for (const auto& monitor : before.monitors) {
    const auto endpoint = monitor->locator().endpoint();
    if (endpoint && roster_.index_of(*monitor) == ring::kNobody) removed_.emplace_back(*endpoint, monitor->shared());
  }
  must_publish_ = true;
}

void PoolController::publish() {
  context_.budget->limit = roster_.config->limits.journal;
  context_.budget->journals = roster_.monitors.size();
  for (size_t i = 0; i < roster_.monitors.size(); ++i) {
    roster_.monitors[i]->shown.index = i;
    roster_.monitors[i]->shown.endpoint = roster_.monitors[i]->locator().endpoint();
  }
  published_ = std::make_shared<Snapshot>(Snapshot{board_.version() + 1, roster_.config, history_, roster_.backends()});
  must_publish_ = false;
  board_.publish(published_);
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

std::vector<BackendStatus> PoolController::status() {
  if (shares_.empty()) shares_ = history_.ring().shares();
  std::vector<BackendStatus> all;
  for (const auto& monitor : roster_.monitors) {
    all.push_back({&monitor->backend(), monitor->shared().get(), monitor->shown.state, shares_[all.size()],
                   monitor->shown.ejections, monitor->last_error()});
  }
  return all;
}

}  // namespace ketamux::control
