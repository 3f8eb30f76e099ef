// The one shortcut of a proxy that is alone: a set or delete goes to all of the key's places at once. The key's lock
// keeps every other write and copy away, so no follower needs a claim.
#pragma once

#include "proxy/pool/handler.h"
#include "proxy/pool/view_keeper.h"

namespace ketamux::pool {

class ReplicaWrites {
 public:
  struct Target {
    Link* link;
    uint64_t cas_offset;
  };
  using Targets = ring::Few<Target, ring::kMostReplicas>;  // the primary first

  explicit ReplicaWrites(ViewKeeper& keeper) : keeper_(keeper) {}
  ~ReplicaWrites();
  ReplicaWrites(const ReplicaWrites&) = delete;
  ReplicaWrites& operator=(const ReplicaWrites&) = delete;

  // False if the write needs more care, or would have to wait. It is on the slow path as far as its caller knows.
  bool try_send(Request& request, const Targets& targets);
  [[nodiscard]] bool is_idle() const { return writes_.is_alone(); }

 private:
  class Write;

  ViewKeeper& keeper_;
  base::ListNode writes_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::pool
