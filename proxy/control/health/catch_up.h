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
    freshness::Journal& journal;
    const Role& role;
    Poster& poster;
    const Monitor& monitor;
    pool::ServerId id;
  };
  CatchUp(Parts parts, std::function<void()> on_step);

  void start() { tasks_.start(run()); }
  // Adds the journal of an earlier process.
  void inherit(const freshness::SavedJournal& saved);
  [[nodiscard]] bool has_inherited_doubt() const { return inherited_doubt_.has_value(); }
  // Goes on now, and not only after the next probe.
  void hurry() { has_work_.raise(); }
  void on_probed(bool is_answered);
  void on_publishing(uint64_t view_number, std::shared_ptr<pool::PoolState> pool);
  // A proxy that is gone had writes in doubt there.
  void doubt_for_a_while();
  [[nodiscard]] bool replays_at_stop() const;

  // The server is out, and has to be caught up before it returns.
  void fall_behind() { deletes_owed_ = kNotCounted; }
  // True once as much has been done as was owed at the start. Under steady load the journal never empties while the
  // server is out, so the rest is left to be done in service, where workers consult the journal key by key.
  [[nodiscard]] bool is_caught_up() const { return deletes_owed_ == 0; }

  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  static constexpr size_t kNotCounted = std::numeric_limits<size_t>::max();
  using Result = base::Task<std::optional<Failure>>;

  base::Task<> run();
  Result step();
  [[nodiscard]] bool has_missed_only_failed_writes() const;
  void waive_if_overtaken();
  Result replay_flush(const freshness::Journal::Flush& flush);
  void give_up_keys(freshness::Journal::Stamp stamp);
  Result replay_deletes(const freshness::MissedKeys::Deletes& deletes);

  MonitorContext& context_;
  ControlConnection& connection_;
  Prober& prober_;
  freshness::Journal& journal_;
  const Role& role_;
  Poster& poster_;
  const Monitor& monitor_;
  pool::ServerId id_;
  std::function<void()> on_step_;
  std::shared_ptr<pool::PoolState> pool_;  // null until it is in a view

  size_t deletes_owed_ = 0;
  std::optional<freshness::Journal::Stamp> unpublished_floor_;  // until a view has it, no step is taken
  std::optional<freshness::Doubt> inherited_doubt_;
  bool has_inherited_keys_ = false;
  std::optional<net::Time> answering_since_;
  base::Signal has_work_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::control
