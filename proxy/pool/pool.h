// One worker's side of one pool. Most requests take the *plain path*: straight into the queue of their key's one
// server. The rest take a detour, as a coroutine:
//
//   the key has              a read                 set, delete     add, incr, touch, ...
//   one place, trusted       plain                  plain           plain
//   one place, by its CAS    plain, CAS checked     plain           write_batch.h
//   any other case           read.h                 write_batch.h   write_batch.h
#pragma once

#include "proxy/pool/write_queues.h"

namespace ketamux::pool {

class Pool final : public Handler {
 public:
  Pool(WorkerContext& worker, std::shared_ptr<shared::PoolState> state)
      : keeper_(worker, std::move(state)), writes_(keeper_) {}

  void submit(Request& request, Caller& caller) override;

  // See ViewKeeper.
  void route_by(const shared::Snapshot& snapshot, size_t index);
  ViewKeeper& keeper() { return keeper_; }
  [[nodiscard]] bool is_idle() const { return tasks_.empty() && writes_.empty() && keeper_.is_idle(); }

 private:
  [[nodiscard]] bool needs_care(const Request& request) const;
  void submit_with_care(Request& request, Caller& caller);
  bool send_if_plain(Request& request, const shared::Places& places);

  ViewKeeper keeper_;
  WriteQueues writes_;
  base::TaskGroup tasks_;

  // What the plain path needs of the view while each key has its home as its only place, and there is no floor.
  bool is_plain_ = false;
  bool has_changed_homes_ = false;
  uint64_t view_number_ = 0;
  const ring::Ring* ring_ = nullptr;
  std::vector<Link*> member_links_;
  bool reads_fail_as_misses_ = true;
};

}  // namespace ketamux::pool
