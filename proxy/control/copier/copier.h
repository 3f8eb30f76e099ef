// Copies idle items to their new places in the background, whenever a view has copies due.
//
// The proxies with the same ring share its servers by a hash, and tell each other in their notices which are done. When
// all are, the planner notes that in the next ring. Any other change of the ring, or a dispute, makes all start anew;
// what has been copied then costs only a look.
//
// Pools with the same ring and different routes each copy their own keys, and all wait for the last.
#pragma once

#include "proxy/control/copier/renewer.h"
#include "proxy/control/status.h"

namespace ketamux::control {

class Copier {
 public:
  // It borrows `pool`.
  Copier(MonitorContext& context, Events& events, const PoolServers& pool, std::shared_ptr<pool::PoolState> state)
      : context_(context),
        events_(events),
        pool_(pool),
        jobs_(context.thread, std::move(state)),
        walk_ended_(context.thread.loop) {}

  // With each view, once the pool has its config, and before it drops any monitor.
  void take_view(std::shared_ptr<const pool::PoolView> view, std::shared_ptr<PoolNotices> notices);
  void stop();

  // For the planner. take_report() makes has_news() false.
  [[nodiscard]] bool has_news() const { return has_news_; }
  Copying take_report();
  // No warm-up may end yet.
  [[nodiscard]] bool is_awaited() const { return report() == Copying::working && has_copies_due(*view_); }

  [[nodiscard]] MoveStatus status() const;
  // The servers whose idle items the latest run of any proxy has left behind, with the cause.
  [[nodiscard]] std::map<notices::Identity, std::string> failures() const;
  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  [[nodiscard]] Copying report() const;
  [[nodiscard]] notices::Copying of_all(notices::Id keys) const;
  [[nodiscard]] std::optional<notices::Copying> of_all_keys() const;
  [[nodiscard]] std::vector<const notices::Notice*> partners() const;
  [[nodiscard]] bool has_begun(const notices::Notice& partner) const;
  void end_run();
  base::Task<> run();
  base::Task<> walk(pool::ServerId server);
  void finish(const notices::Copying& all);

  MonitorContext& context_;
  Events& events_;
  const PoolServers& pool_;
  walks::JobSender jobs_;
  Renewer renewer_{context_, events_, pool_, jobs_};
  std::shared_ptr<const pool::PoolView> view_;
  std::shared_ptr<PoolNotices> notices_;
  notices::Copying own_;  // its ring is 0 while it does not run
  Copying outcome_ = Copying::working;
  bool has_news_ = false;
  notices::Id keys_ = 0;  // see Notice::copier
  notices::Id file_ = 0;
  net::Time began_;
  std::set<pool::ServerId> givers_;
  std::map<notices::Identity, std::string> failures_;
  MoveStatus last_;  // of the last that ran to its end
  std::optional<RoomWatch> room_;
  std::map<pool::ServerId, ServerWalk> walks_;
  base::Signal walk_ended_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::control
