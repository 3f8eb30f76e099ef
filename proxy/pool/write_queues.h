// The writes that cannot take the plain path wait here, in one queue for each key. A queue takes the key's lock once
// for all that has gathered in it, so a hot key costs round trips by the batch and not by the request.
#pragma once

#include "proxy/base/pooled.h"
#include "proxy/pool/followers.h"
#include "proxy/pool/handler.h"

namespace ketamux::pool {

class WriteQueues {
 public:
  explicit WriteQueues(ViewKeeper& keeper);

  [[nodiscard]] bool empty() const { return queues_.empty(); }
  [[nodiscard]] bool is_idle() const { return tasks_.empty(); }
  [[nodiscard]] bool has(HashedKey key) const { return queues_.contains(key); }
  void add(Request& request, Caller& caller);

  [[nodiscard]] base::MemoryPool& memory() const { return keeper_.memory(); }

 private:
  struct Waiting {
    Request* request;
    Caller* caller;
    net::Time queued;
  };
  struct Queue {
    base::PooledVector<Waiting> waiting;
    KeptClaims kept;
    bool is_running = false;            // a batch has begun and not ended
    bool has_failed_overwrite = false;  // meanwhile; the batch's writes must not outlast that failure
  };

  base::Task<> serve(Waiting first);
  base::Task<> run_batch(HashedKey key, Queue& queue);
  void expire_waiting(HashedKey key, Queue& queue);
  void expire_all();

  ViewKeeper& keeper_;
  base::PooledMap<HashedKey, Queue*> queues_;  // each lives in the task that serves it
  std::unique_ptr<net::Timer> expiry_timer_;
  bool is_expiry_due_ = false;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::pool
