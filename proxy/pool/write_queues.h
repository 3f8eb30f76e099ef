// The writes that cannot take the plain path wait here, in one queue for each key. A queue takes the key's lock once
// for all that has gathered in it, so a hot key costs round trips by the batch and not by the request.
#pragma once

#include "proxy/base/pooled.h"
#include "proxy/pool/view_keeper.h"
#include "proxy/request/handler.h"

namespace ketamux::pool {

class WriteQueues {
 public:
  explicit WriteQueues(ViewKeeper& keeper) : keeper_(keeper), queues_(keeper.memory()) {}

  [[nodiscard]] bool empty() const { return queues_.empty(); }
  [[nodiscard]] bool has(std::string_view key) const { return queues_.contains(key); }
  // The request's requester is its Caller.
  void add(Request& request);

  [[nodiscard]] base::MemoryPool& memory() const { return keeper_.memory(); }

 private:
  using Batch = base::PooledVector<Request*>;

  base::Task<> serve(Request& first);
  static void top_up(Batch& batch, backend::Queue& waiting);
  void expire(std::string_view key, const Batch& batch);

  ViewKeeper& keeper_;
  base::PooledMap<std::string_view, backend::Queue*> queues_;  // each lives in the task that serves it
  base::TaskGroup tasks_;
};

}  // namespace ketamux::pool
