// The member that makes the fleet's views. It runs the same planner as a lone proxy, with the members as its consensus.
//
// A view is published only when all have adopted the one before. One that gives keys other places comes by way of a
// bridge, so that members in neighbouring views never write and read a key at different places.
#pragma once

#include "proxy/control/proposer.h"
#include "proxy/fleet/roster_keeper.h"
#include "proxy/fleet/votes.h"

namespace ketamux::fleet {

class Leader final : private control::Consensus {
 public:
  // `agreed` must show this member as the leader.
  Leader(Context& context, const StoreCache& agreed, ViewWatcher& view_watcher, const Session& session);
  ~Leader() { context_.pools.context().doubted_by_fleet.clear(); }
  Leader(const Leader&) = delete;
  Leader& operator=(const Leader&) = delete;

  // A view could not be stored. It does nothing more, and is to be replaced by one that starts from what the store has.
  [[nodiscard]] bool has_failed() const;
  // This member cannot reach a server in service, and so cannot read its floors, while another reaches all.
  [[nodiscard]] bool should_make_way() const;
  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  base::Task<> wait_until_adopted() override;
  bool take_news() override { return std::exchange(has_new_verdicts_, false); }
  void judge(const std::string& pool, const control::Monitor& monitor, control::ServerReport& report) override;
  std::vector<net::Endpoint> where_moved(const control::Monitor& monitor) override;
  base::Task<> enact(pool::View view) override;

  base::Task<> run();
  base::Task<> found_fleet();
  void resume_monitors() const;
  base::Task<> cross_bridge();
  base::Task<std::string> encode(pool::View view, uint64_t number);
  base::Task<> publish(pool::View view, Transaction transaction);
  [[nodiscard]] bool is_adopted() const;
  void count_votes();
  void choose_layout();

  Context& context_;
  Term term_;
  uint64_t known_generation_;
  Revision view_revision_ = 0;  // of the last view that this leader has found or stored
  bool has_failed_ = false;
  bool is_storing_ = true;  // so view_revision_ may be behind
  bool has_new_verdicts_ = false;
  bool is_proposing_ = false;
  Votes votes_;
  RosterKeeper roster_keeper_;
  control::Planner planner_;
  control::Proposer proposer_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::fleet
