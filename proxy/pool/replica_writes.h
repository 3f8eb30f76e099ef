// The plain path of a set or delete in a lone proxy's pool with replicas: it goes to all of them side by side, under
// the key's lock. That is what a WriteBatch comes down to while the places share a stage and none has missed a write.
#pragma once

#include "proxy/pool/handler.h"
#include "proxy/pool/view_keeper.h"

namespace ketamux::pool {

class ReplicaWrites {
 public:
  using Replicas = ring::Few<Link*, ring::kMostReplicas>;

  explicit ReplicaWrites(ViewKeeper& keeper) : keeper_(keeper) {}
  ~ReplicaWrites();
  ReplicaWrites(const ReplicaWrites&) = delete;
  ReplicaWrites& operator=(const ReplicaWrites&) = delete;

  // False if the write needs more care, or would have to wait. It is on the slow path as far as its caller knows.
  bool try_send(Request& request, const Replicas& replicas);
  [[nodiscard]] bool is_idle() const { return writes_.is_alone(); }

 private:
  class Write;

  ViewKeeper& keeper_;
  base::ListNode writes_;
};

}  // namespace ketamux::pool
