// Works off a server's journal: a missed flush_all, a floor that it asks for, and the keys whose writes were missed.
#pragma once

#include "proxy/control/health/examiner.h"
#include "proxy/control/health/prober.h"
#include "proxy/freshness/doubt.h"
#include "proxy/pool/view/snapshot.h"

namespace ketamux::control {

// A process resets its connections as it ends, so a server runs only what had reached it, and does so at once. Its
// writes stay in doubt until the server has answered for this long.
constexpr std::chrono::seconds kInheritedDoubt(2);

class CatchUp {
 public:
  struct Parts {
    MonitorContext& context;
    ControlConnection& connection;
    Prober& prober;
    Examiner& examiner;
    freshness::Journal& journal;
    const Role& role;
    pool::ServerId id;
  };
  CatchUp(Parts parts, std::function<void()> on_step);

  // If it `is_joining`, its first floor may be that of another proxy which has added the server already.
  void start(bool is_joining);
  // Adds the journal of an earlier process.
  void inherit(const freshness::SavedJournal& saved);
  [[nodiscard]] bool has_inherited_doubt() const { return inherited_doubt_.has_value(); }
  // Goes on now, and not only after the next probe.
  void hurry() { has_work_.raise(); }
  void on_probed(bool is_answered);
  void on_publishing(freshness::Floor floor, uint64_t view_number, std::shared_ptr<pool::PoolState> pool);
  // The same view drops servers at these endpoints. If this one follows one of them into service, its floor was read
  // while that still took writes, and so is read again.
  void succeed(const std::vector<net::Endpoint>& removed);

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

  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  static constexpr size_t kNotCounted = std::numeric_limits<size_t>::max();
  using Result = base::Task<std::optional<Failure>>;

  base::Task<> run();
  Result step();
  Result replay_flush(const freshness::Journal::Flush& flush);
  Result read_floor(freshness::Journal::Stamp stamp);
  Result replay_deletes(const freshness::MissedKeys::Deletes& deletes);
  void leave_floor_to_leader();

  MonitorContext& context_;
  ControlConnection& connection_;
  Prober& prober_;
  Examiner& examiner_;
  freshness::Journal& journal_;
  const Role& role_;
  pool::ServerId id_;
  std::function<void()> on_step_;
  std::shared_ptr<pool::PoolState> pool_;  // null until it is in a view

  size_t deletes_owed_ = 0;
  freshness::Floor floor_;
  std::optional<freshness::Journal::Stamp> unpublished_floor_;
  bool is_joining_ = false;
  bool is_successor_ = false;
  bool has_been_routed_to_ = false;
  std::optional<freshness::Doubt> inherited_doubt_;
  std::optional<net::Time> answering_since_;
  base::Signal has_work_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::control
