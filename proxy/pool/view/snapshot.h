// How the control thread hands each view to the workers, and learns that they have all adopted it.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "proxy/freshness/backlog.h"
#include "proxy/freshness/cleared_keys.h"
#include "proxy/pool/view/key_locks.h"
#include "proxy/pool/view/server.h"
#include "proxy/pool/view/view.h"
#include "proxy/pool/view/write_tally.h"

namespace ketamux::walks {
class Job;
}  // namespace ketamux::walks

namespace ketamux::pool {

// How the control thread has one worker clear keys from the journal of a server that is in service: see repairs.h.
class RepairRequests {
 public:
  using Taker = std::function<void(ServerId, const freshness::MissedKeys::Deletes&)>;

  // `taker` is called on the control thread.
  void send_to(Taker taker) {
    const std::lock_guard lock(mutex_);
    taker_ = std::move(taker);
  }
  void ask(ServerId server, const freshness::MissedKeys::Deletes& keys) {
    const std::lock_guard lock(mutex_);
    if (taker_) taker_(server, keys);
  }

 private:
  std::mutex mutex_;
  Taker taker_;
};

// How any thread has the first worker do a batch of a walk over the pool's keys: see walks/job.h.
class JobRequests {
 public:
  using Taker = std::function<void(std::shared_ptr<walks::Job>, std::function<void()> done)>;

  void send_to(Taker taker) {
    const std::lock_guard lock(mutex_);
    taker_ = std::move(taker);
  }
  // `done` is called on that worker's thread, unless the pool ends first.
  void ask(std::shared_ptr<walks::Job> job, std::function<void()> done) {
    const std::lock_guard lock(mutex_);
    if (taker_) taker_(std::move(job), std::move(done));
  }

 private:
  std::mutex mutex_;
  Taker taker_;
};

// What all threads share of one pool.
struct PoolState {
  PoolState(size_t workers, base::MemoryBudget& budget) : mirror_counters(workers), backlog(budget) {}

  stats::PerThread<stats::Mirror> mirror_counters;
  KeyLocks locks;  // any thread takes them
  RepairRequests repairs;
  JobRequests jobs;
  freshness::Backlog backlog;                 // if it is a far pool
  std::atomic<size_t> listings = 0;           // under way
  std::atomic<Time> flush_due = Time::min();  // of a delayed flush_all; workers write it
};

// A view, with the shared state that it names. Immutable once published.
struct Snapshot {
  uint64_t number = 0;  // counts this process's snapshots
  uint32_t config_number = 0;
  View view;
  std::vector<std::shared_ptr<PoolState>> pools;  // in the view's order
  std::unordered_map<ServerId, std::shared_ptr<Server>> servers;
  std::shared_ptr<freshness::ClearedKeys> cleared_keys;  // null while no floor needs it
};

// The next snapshot is published only when all workers have adopted the one before.
class SnapshotChannel {
 public:
  // `on_adopted` is called on the thread of the last worker to adopt a snapshot.
  SnapshotChannel(size_t workers, std::function<void()> on_adopted)
      : workers_(workers), on_adopted_(std::move(on_adopted)) {}

  // For the control thread.
  void publish(std::shared_ptr<const Snapshot> snapshot);
  [[nodiscard]] bool is_adopted_by_all() const { return awaited_ == 0; }

  // For workers. Returns the worker's number. `wake` is called from any thread, when news() has changed.
  size_t join(std::function<void()> wake);
  // Changes with each snapshot, and again when all have adopted it.
  [[nodiscard]] uint64_t news() const { return news_.load(); }
  [[nodiscard]] std::shared_ptr<const Snapshot> newest() const;
  [[nodiscard]] uint64_t view_adopted_by_all() const { return adopted_view_.load(); }
  // Each worker calls it once for each snapshot.
  void adopted(uint64_t view_number);
  WriteTally& write_tally() { return write_tally_; }

 private:
  void wake_all();

  const size_t workers_;
  const std::function<void()> on_adopted_;
  std::atomic<uint64_t> news_ = 0;
  std::atomic<uint64_t> adopted_view_ = 0;
  std::atomic<size_t> awaited_ = 0;
  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> newest_;
  std::vector<std::function<void()>> wakers_;
  WriteTally write_tally_;
};

}  // namespace ketamux::pool
