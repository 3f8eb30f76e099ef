// One worker's links to the backends of one pool, kept in step with the pool's snapshots.
//
// A worker has adopted a snapshot once it routes by it, and its earlier writes to keys that moved are answered or in
// doubt.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "proxy/routing/directory.h"
#include "proxy/routing/link.h"

namespace ketamux::routing {

class PoolLinks {
 public:
  PoolLinks(net::ThreadContext& thread, size_t worker, std::shared_ptr<SharedPool> shared);

  // Takes up the newest snapshot, and returns its version.
  uint64_t refresh();
  // The pool is gone. From now on no snapshot is the newest, so whatever has not been sent is routed anew.
  void retire();

  [[nodiscard]] const std::shared_ptr<const Snapshot>& snapshot() const { return snapshot_; }
  [[nodiscard]] Link& operator[](size_t backend) const { return *links_[backend]; }
  [[nodiscard]] SharedPool& shared() const { return *shared_; }
  [[nodiscard]] net::ThreadContext& thread() const { return thread_; }
  [[nodiscard]] bool is_idle() const;

  [[nodiscard]] bool holds_writes() const { return holds_writes_; }
  void when_writes_may_go(std::function<void()> go) { held_.push_back(std::move(go)); }
  void doubt_writes(const std::function<bool(const Request&)>& has_left);

 private:
  void adopt(std::shared_ptr<const Snapshot> snapshot);
  std::unique_ptr<Link> make_link(const std::shared_ptr<SharedBackend>& backend);
  void hand_over();
  void end_hand_over();
  void doubt_moved_writes(size_t backend);
  void tidy();

  net::ThreadContext& thread_;
  size_t worker_;
  std::shared_ptr<SharedPool> shared_;
  std::shared_ptr<const Snapshot> snapshot_;
  std::vector<std::unique_ptr<Link>> links_;
  std::vector<std::unique_ptr<Link>> retired_;  // they still answer what they owe
  std::shared_ptr<size_t> busy_links_;          // during a hand-over
  std::unique_ptr<net::Timer> hand_over_timer_;
  std::unique_ptr<net::Timer> tidy_timer_;
  bool holds_writes_ = false;
  bool pool_is_gone_ = false;
  std::vector<std::function<void()>> held_;
};

}  // namespace ketamux::routing
