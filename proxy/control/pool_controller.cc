#include "proxy/control/pool_controller.h"

#include <algorithm>

#include "proxy/log/log.h"

namespace ketamux::control {
namespace {

using routing::Snapshot;

ring::LiveSet up_among(const std::vector<Snapshot::Backend>& backends) {
  ring::LiveSet up;
  for (const Snapshot::Backend& backend : backends) up.push_back(backend.up);
  return up;
}

std::string_view name_of(State state) {
  constexpr std::array<std::string_view, 3> kNames{"up", "down", "recovering"};
  return kNames[static_cast<size_t>(state)];
}

std::string label_of(const conf::Backend& backend) {
  const std::string address = backend.address.text();
  return backend.name == address ? address : fmt::format("{} ({})", backend.name, address);
}

}  // namespace

PoolController::PoolController(net::ThreadContext& thread, net::Resolver& resolver,
                               std::shared_ptr<const conf::Config> config)
    : loop_(thread.loop),
      config_(std::move(config)),
      history_(config_->pool.full_ring()),
      shown_(config_->pool.backends.size()),
      board_([this] { loop_.post([this] { reconcile_soon(); }); }),
      reconcile_timer_(loop_.make_timer([this] { reconcile(); })),
      start_timer_(loop_.make_timer([this] { report_started(); })) {
  const auto budget = std::make_shared<freshness::JournalBudget>(config_->limits.journal, shown_.size());
  for (const conf::Backend& backend : config_->pool.backends) {
    monitors_.push_back(
        std::make_unique<Monitor>(thread, resolver, *config_, backend, budget, [this, i = monitors_.size()] {
          changed_.insert(i);
          reconcile_soon();
        }));
  }
  publish(backends_now());
}

void PoolController::start(std::function<void()> started) {
  when_started_ = std::move(started);
  start_timer_->start(config_->pool.timeout);
  for (const auto& monitor : monitors_) monitor->start();
}

void PoolController::report_started() {
  if (when_started_) std::exchange(when_started_, nullptr)();
}

// Runs from a timer, so that all the news of one turn makes one snapshot.
void PoolController::reconcile() {
  if (!board_.is_adopted_by_all()) return;
  bool differs = floors_revised_ || survey_ || when_started_;
  for (const size_t i : std::exchange(changed_, {})) {
    monitors_[i]->work();
    if (monitors_[i]->take_restart_hint()) check_floors(i);
    differs = differs || monitors_[i]->state() != shown_[i].state ||
              monitors_[i]->endpoint() != published_->backends[i].endpoint;
  }
  if (!differs) return;

  std::vector<Snapshot::Backend> backends = backends_now();
  if (!change_ring(up_among(backends))) return;
  if (backends != published_->backends || floors_revised_) publish(std::move(backends));
  announce();
  if (std::ranges::all_of(monitors_, &Monitor::was_looked_up)) report_started();
}

// Fills in floors that could not be read in time, and drops those of a server that has restarted.
void PoolController::check_floors(size_t backend) {
  freshness::Journal& journal = monitors_[backend]->shared()->journal;
  if (!history_.has_floors() && journal.floor() == freshness::kNoFloor) return;
  monitors_[backend]->line().read_floor([this, backend, &journal, changes = history_.changes()](auto reading) {
    if (!reading) return;
    journal.revise_floor(*reading);
    if (changes != history_.changes() || !history_.revise(backend, *reading)) return;
    floors_revised_ = true;
    reconcile_soon();
  });
}

// False while the floors are being read.
bool PoolController::change_ring(const ring::LiveSet& up) {
  if (config_->pool.on_failure == conf::OnFailure::rehash && up != up_among(published_->backends)) {
    const bool has_stand_ins = std::ranges::count(up, false) != 0;
    if (has_stand_ins && !survey_) survey_.emplace(loop_, monitors_, [this] { reconcile_soon(); });
    if (has_stand_ins && !survey_->is_done()) return false;
    history_.change_ring(up, has_stand_ins ? survey_->floors() : std::vector<freshness::Floor>());
    shares_.clear();
  }
  survey_.reset();
  return true;
}

std::vector<Snapshot::Backend> PoolController::backends_now() const {
  std::vector<Snapshot::Backend> backends;
  for (const auto& monitor : monitors_) {
    backends.push_back({monitor->shared(), monitor->endpoint(), monitor->state() == State::up});
  }
  return backends;
}

void PoolController::publish(std::vector<Snapshot::Backend> backends) {
  published_ = std::make_shared<Snapshot>(Snapshot{board_.version() + 1, config_, history_, std::move(backends)});
  floors_revised_ = false;
  board_.publish(published_);
}

void PoolController::announce() {
  const auto up = std::ranges::count_if(published_->backends, &Snapshot::Backend::up);
  const std::string in_service = fmt::format("{} of {} in service", up, monitors_.size());
  for (size_t i = 0; i < monitors_.size(); ++i) {
    const Monitor& monitor = *monitors_[i];
    const State before = std::exchange(shown_[i].state, monitor.state());
    if (before == monitor.state()) continue;
    if (before == State::up) ++shown_[i].ejections;
    const std::string who = label_of(monitor.backend());
    const auto journal = monitor.shared()->journal.summary();
    if (monitor.state() == State::down) {
      log::warn("backend {} is down: {}; {}", who, monitor.last_error(), in_service);
    } else if (monitor.state() == State::up) {
      log::info("backend {} is up: it answers probes and is caught up; {}", who, in_service);
    } else if (std::exchange(shown_[i].overflows, journal.overflows) != journal.overflows) {
      log::warn("backend {} is recovering: its journal overflowed, so all that it holds counts as absent", who);
    } else {
      log::info("backend {} is recovering: it answers probes, and missed writes to {} keys", who, journal.keys);
    }
  }
}

bool PoolController::is_ready() const {
  for (size_t i = 0; i < monitors_.size(); ++i) {
    if (published_->backends[i].up && monitors_[i]->health().is_credible()) return true;
  }
  return false;
}

std::vector<BackendStatus> PoolController::status() {
  if (shares_.empty()) shares_ = history_.ring().shares();
  std::vector<BackendStatus> all;
  for (size_t i = 0; i < monitors_.size(); ++i) {
    const Monitor& monitor = *monitors_[i];
    all.push_back({&monitor.backend(), monitor.shared().get(), name_of(shown_[i].state), shares_[i],
                   shown_[i].ejections, monitor.last_error()});
  }
  return all;
}

}  // namespace ketamux::control
