// A *walk* goes over all keys of a server, to copy, list or delete them. Any thread may lead one. It hands the keys in
// batches to the pool's first worker, as *jobs*, since only workers may read and write items.
#pragma once

#include <list>

#include "proxy/pool/handler.h"
#include "proxy/pool/view_keeper.h"

namespace ketamux::walks {

// The requests that jobs have submitted. Like a client's, they must outlast the pool.
using OpenRequests = std::list<Request::Ptr>;

// The pool as that worker has it.
struct Workplace {
  [[nodiscard]] base::MemoryPool& memory() const { return keeper.memory(); }

  pool::ViewKeeper& keeper;
  Handler& front;  // where clients' requests go in
  pool::WriteTally& write_tally;
  OpenRequests& requests;
};

// It holds its keys and their results.
class Job {
 public:
  virtual ~Job() = default;

  [[nodiscard]] virtual size_t size() const = 0;
  // For many keys at once.
  virtual base::Task<> run(const Workplace& place, size_t index) = 0;

  uint64_t client_requests = 0;  // that the worker had had when it ended
};

// The worker's side.
class JobRunner {
 public:
  JobRunner(pool::ViewKeeper& keeper, pool::WriteTally& write_tally, OpenRequests& requests);
  ~JobRunner();
  JobRunner(const JobRunner&) = delete;
  JobRunner& operator=(const JobRunner&) = delete;

  void set_front(Handler& front) { front_ = &front; }
  [[nodiscard]] bool is_idle() const { return tasks_.empty(); }
  [[nodiscard]] base::MemoryPool& memory() const { return keeper_.memory(); }

 private:
  base::Task<> run(std::shared_ptr<Job> job, std::function<void()> done);
  base::Task<> run_one(Job& job, const Workplace& place, size_t index, size_t& open, base::Signal& all_ended);

  pool::ViewKeeper& keeper_;
  pool::WriteTally& write_tally_;
  OpenRequests& requests_;
  Handler* front_ = nullptr;
  base::Alive alive_;
  base::TaskGroup tasks_;
};

// The leader's side.
class JobSender {
 public:
  JobSender(net::ThreadContext& thread, std::shared_ptr<pool::PoolState> pool)
      : thread_(thread), pool_(std::move(pool)) {}

  // False if it has not ended in time. Then the worker may still be at it, so its results must not be read.
  base::Task<bool> run(std::shared_ptr<Job> job, net::Duration patience);
  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  net::ThreadContext& thread_;
  std::shared_ptr<pool::PoolState> pool_;
};

// For a job, and for a server that lists its keys.
inline net::Duration patience_of(const conf::Pool& pool) { return 10 * pool.timeout + std::chrono::seconds(1); }

}  // namespace ketamux::walks
