#include "proxy/control/pool_controller.h"

#include <algorithm>

#include "proxy/log/log.h"

namespace ketamux::control {

PoolController::PoolController(net::ThreadContext& thread, net::Resolver& resolver,
                               std::shared_ptr<const conf::Config> config)
    : config_(std::move(config)),
      full_ring_(config_->pool.full_ring()),
      ejections_(config_->pool.backends.size()),
      reconcile_timer_(thread.loop.make_timer([this] { reconcile(); })),
      start_timer_(thread.loop.make_timer([this] { report_started(); })) {
  for (const conf::Backend& backend : config_->pool.backends) {
    monitors_.push_back(std::make_unique<Monitor>(thread, resolver, *config_, backend,
                                                  [this, i = monitors_.size()] { backend_changed(i); }));
  }
  published_ = next_snapshot();
  board_.publish(published_);
}

void PoolController::start(std::function<void()> started) {
  when_started_ = std::move(started);
  start_timer_->start(config_->pool.timeout);
  for (const auto& monitor : monitors_) monitor->start();
}

void PoolController::report_started() {
  if (when_started_) std::exchange(when_started_, nullptr)();
}

// The changes of one turn make one snapshot.
void PoolController::backend_changed(size_t backend) {
  if (when_started_ || monitors_[backend]->for_snapshot() != published_->backends[backend]) reconcile_timer_->start({});
}

void PoolController::reconcile() {
  const auto next = next_snapshot();
  announce(*next);
  published_ = next;
  shares_.clear();
  board_.publish(published_);
  if (std::ranges::all_of(monitors_, &Monitor::was_looked_up)) report_started();
}

std::shared_ptr<routing::Snapshot> PoolController::next_snapshot() const {
  std::vector<routing::Snapshot::Backend> backends;
  ring::LiveSet on_ring;
  for (const auto& monitor : monitors_) {
    backends.push_back(monitor->for_snapshot());
    on_ring.push_back(backends.back().up || config_->pool.on_failure == conf::OnFailure::fail);
  }
  return std::make_shared<routing::Snapshot>(
      routing::Snapshot{config_, full_ring_.rebuilt_with(on_ring), std::move(backends)});
}

void PoolController::announce(const routing::Snapshot& next) {
  const auto up = std::ranges::count_if(next.backends, &routing::Snapshot::Backend::up);
  for (size_t i = 0; i < monitors_.size(); ++i) {
    if (next.backends[i].up == published_->backends[i].up) continue;
    const conf::Backend& backend = monitors_[i]->backend();
    const std::string address = backend.address.text();
    const std::string who = backend.name == address ? address : fmt::format("{} ({})", backend.name, address);
    if (next.backends[i].up) {
      log::info("backend {} is up: it answers probes again; {} of {} in service", who, up, monitors_.size());
    } else {
      ++ejections_[i];
      log::warn("backend {} is down: {}; {} of {} in service", who, monitors_[i]->last_error(), up, monitors_.size());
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
  if (shares_.empty()) shares_ = published_->ring.shares();
  std::vector<BackendStatus> all;
  for (size_t i = 0; i < monitors_.size(); ++i) {
    const routing::Snapshot::Backend& published = published_->backends[i];
    all.push_back({&monitors_[i]->backend(), published.shared.get(), published.up ? "up" : "down", shares_[i],
                   ejections_[i], monitors_[i]->last_error()});
  }
  return all;
}

}  // namespace ketamux::control
