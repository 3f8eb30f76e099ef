// Works off a server's journal, one step at a time.
#pragma once

#include "proxy/control/health/examiner.h"
#include "proxy/pool/view/snapshot.h"

namespace ketamux::control {

class CatchUp {
 public:
  CatchUp(ControlConnection& connection, Examiner& examiner, freshness::Journal& journal)
      : connection_(connection), examiner_(examiner), journal_(journal) {}

  struct Step {
    bool has_more = false;
    std::optional<Failure> failure;
  };
  // Every worker must have adopted the newest view, so that any write in flight that could undo the step is in the
  // journal as a doubt.
  // A floor that the journal asks for is shared if `sharing` says how.
  // Keys are deleted here only while the server is out. With `in_service`, a worker is asked to repair them, since a
  // delete on this connection could land after a client's new write.
  base::Task<Step> step(std::optional<Examiner::Sharing> sharing, std::optional<pool::ServerId> in_service);

  // The server is out, and has to be caught up before it returns.
  void fall_behind() { deletes_owed_ = kNotCounted; }
  // True once as much has been done as was owed at the start. Under steady load the journal never empties while the
  // server is out, so the rest is left to be done in service, where workers consult the journal key by key.
  [[nodiscard]] bool is_caught_up() const { return deletes_owed_ == 0; }

  // The floor over all items that the journal last asked for. Until a view with it is published, no step is taken.
  [[nodiscard]] freshness::Floor floor() const { return floor_; }
  [[nodiscard]] bool has_read_its_floor() const { return unpublished_floor_ || !journal_.summary().needs_floor; }
  // In a fleet, the leader lays floors for the servers of the view.
  void forget_floor() {
    floor_ = {};
    unpublished_floor_.reset();
  }
  void on_publishing(freshness::Floor floor, uint64_t view_number, std::shared_ptr<pool::PoolState> pool);

  [[nodiscard]] base::MemoryPool& memory() const { return connection_.thread().memory; }

 private:
  static constexpr size_t kNotCounted = std::numeric_limits<size_t>::max();
  using Result = base::Task<std::optional<Failure>>;

  Result replay_flush(const freshness::Journal::Flush& flush);
  Result read_floor(freshness::Journal::Stamp stamp, std::optional<Examiner::Sharing> sharing);
  Result replay_deletes(const freshness::MissedKeys::Deletes& deletes);

  ControlConnection& connection_;
  Examiner& examiner_;
  freshness::Journal& journal_;
  std::shared_ptr<pool::PoolState> pool_;  // null until it is in a view
  size_t deletes_owed_ = 0;
  freshness::Floor floor_;
  std::optional<freshness::Journal::Stamp> unpublished_floor_;
};

}  // namespace ketamux::control
