// One worker's side of one pool. Most requests take the *plain path*: straight into the queue of their key's one
// server, or into those of its replicas. The rest take the slow path, as a coroutine:
//
//   the key has                  a read               set                         any other write
//   one place                    plain                plain                       plain
//   one place, under a floor     plain, CAS checked   plain                       write.h
//   several places, all sound    replica_reads.h      alone: replica_writes.h     write.h; delete goes as set does
//   any other case               read.h               write.h                     write.h
#pragma once

#include "proxy/pool/repairs.h"
#include "proxy/pool/replica_reads.h"
#include "proxy/pool/replica_writes.h"
#include "proxy/pool/write_queues.h"

namespace ketamux::pool {

class Pool final : public Handler {
 public:
  Pool(WorkerContext& worker, std::shared_ptr<PoolState> state)
      : keeper_(worker, std::move(state)),
        writes_(keeper_),
        replica_reads_(keeper_),
        replica_writes_(keeper_),
        repairs_(keeper_) {}

  void submit(Request& request, Caller& caller) override;
  void prefetch(std::span<const HashedKey> keys) const override {
    for (const HashedKey key : keys) ring_->prefetch(key);
  }

  // See ViewKeeper.
  void route_by(const Snapshot& snapshot, size_t index);
  ViewKeeper& keeper() { return keeper_; }
  [[nodiscard]] bool is_idle() const {
    return tasks_.empty() && writes_.is_idle() && replica_reads_.is_idle() && replica_writes_.is_idle() &&
           repairs_.is_idle() && keeper_.is_idle();
  }

 private:
  [[nodiscard]] bool needs_care(const Request& request) const;
  [[nodiscard]] bool may_meet_placeholder(const Request& request) const {
    return keeper_.primaries_may_hold_placeholders() || request.placeholders == Placeholders::expected;
  }
  void submit_to_replica(Request& request, Caller& caller);
  void submit_with_care(Request& request, Caller& caller);
  bool send_if_plain(Request& request, const Places& places);
  bool take_shortcut(Request& request);

  ViewKeeper keeper_;
  WriteQueues writes_;
  ReplicaReads replica_reads_;
  ReplicaWrites replica_writes_;
  Repairs repairs_;
  base::TaskGroup tasks_;
  size_t most_places_ = 1;  // of any key
  bool has_replicas_ = false;

  // What the plain path needs of the view while each key has its homes as its only places, and there is no floor.
  bool is_settled_ = false;
  bool is_plain_ = false;  // that, with one replica
  bool has_changed_homes_ = false;
  bool shifts_tokens_ = false;  // of keys that have left their first home
  uint64_t view_number_ = 0;
  const backend::Permit* permit_ = nullptr;
  const ring::Ring* ring_ = nullptr;
  std::vector<Link*> member_links_;
  bool reads_fail_as_misses_ = true;
};

}  // namespace ketamux::pool
