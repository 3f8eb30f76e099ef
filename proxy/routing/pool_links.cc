#include "proxy/routing/pool_links.h"

#include <algorithm>
#include <map>
#include <utility>

#include "proxy/protocol/own_commands.h"

namespace ketamux::routing {
namespace {

// One slow backend must not hold up the writes to all others for long.
constexpr std::chrono::milliseconds kLongestHandOver(100);
constexpr uint64_t kNoVersion = UINT64_MAX;

}  // namespace

PoolLinks::PoolLinks(net::ThreadContext& thread, size_t worker, std::shared_ptr<SharedPool> shared)
    : thread_(thread),
      worker_(worker),
      shared_(std::move(shared)),
      hand_over_timer_(thread.loop.make_timer([this] { end_hand_over(); })),
      tidy_timer_(thread.loop.make_timer([this] { tidy(); })) {
  adopt(shared_->board.newest());
}

uint64_t PoolLinks::refresh() {
  if (shared_->board.version() != snapshot_->version) adopt(shared_->board.newest());
  if (holds_writes_ && shared_->board.adopted_version() >= snapshot_->version) holds_writes_ = false;
  if (!holds_writes_ && !held_.empty()) tidy_timer_->start({});
  return pool_is_gone_ ? kNoVersion : snapshot_->version;
}

void PoolLinks::retire() {
  pool_is_gone_ = true;
  doubt_writes([](const Request& /*write*/) { return true; });
}

void PoolLinks::adopt(std::shared_ptr<const Snapshot> snapshot) {
  snapshot_ = std::move(snapshot);
  holds_writes_ = snapshot_->holds_writes;
  std::map<const SharedBackend*, std::unique_ptr<Link>> known;
  for (auto& link : std::exchange(links_, {})) known[link->shared()] = std::move(link);
  for (const Snapshot::Backend& backend : snapshot_->backends) {
    auto found = known.extract(backend.shared.get());
    links_.push_back(found ? std::move(found.mapped()) : make_link(backend.shared));
    links_.back()->adopt(*snapshot_, links_.size() - 1);
  }
  for (auto& [shared, link] : known) {
    retired_.emplace_back(std::move(link))->doubt_writes([](const Request& /*write*/) { return true; });
    tidy_timer_->start({});
  }
  hand_over();
}

// A backend that joins while a delayed flush_all is pending has missed it.
std::unique_ptr<Link> PoolLinks::make_link(const std::shared_ptr<SharedBackend>& backend) {
  const net::Time now = thread_.loop.now();
  if (const net::Time due = shared_->flush_due; due > now) {
    backend->journal.record_flush({protocol::time_in(std::chrono::ceil<std::chrono::seconds>(due - now).count()), now});
  }
  return std::make_unique<Link>(thread_, worker_, backend, [this] { return refresh(); });
}

// While newer writes are held, those in flight can simply be waited for, and their keys are not lost.
void PoolLinks::hand_over() {
  busy_links_ = std::make_shared<size_t>(0);
  const auto on_link_done = [this, weak = std::weak_ptr(busy_links_)] {
    const auto busy = weak.lock();
    if (busy && --*busy == 0) hand_over_timer_->start({});
  };
  for (size_t i = 0; i < links_.size() && holds_writes_; ++i) {
    if (snapshot_->backends[i].up && links_[i]->await_writes(on_link_done)) ++*busy_links_;
  }
  *busy_links_ == 0 ? end_hand_over() : hand_over_timer_->start(kLongestHandOver);
}

void PoolLinks::end_hand_over() {
  busy_links_.reset();
  hand_over_timer_->stop();
  for (size_t i = 0; i < links_.size(); ++i) doubt_moved_writes(i);
  shared_->board.adopted();
}

void PoolLinks::doubt_moved_writes(size_t backend) {
  links_[backend]->doubt_writes([&](const Request& write) {
    if (write.is_step || !snapshot_->backends[backend].up) return true;
    const Places places = snapshot_->places_of(write.key());
    return places.is_spread() || !places.is_copy(backend);
  });
}

void PoolLinks::doubt_writes(const std::function<bool(const Request&)>& has_left) {
  for (const auto& link : links_) link->doubt_writes(has_left);
}

// From a timer, because a snapshot may be adopted from within the callback of a link or a tour.
void PoolLinks::tidy() {
  std::erase_if(retired_, [](const auto& link) { return link->is_idle(); });
  if (!retired_.empty()) tidy_timer_->start(std::chrono::milliseconds(50));
  for (const auto& go : std::exchange(held_, {})) go();
}

bool PoolLinks::is_idle() const {
  return retired_.empty() && std::ranges::all_of(links_, [](const auto& link) { return link->is_idle(); });
}

}  // namespace ketamux::routing
