// Renews a pool's old items when its past has grown long, so that the oldest entries can be folded with no loss: see
// notices/folding.h. The proxies share the servers as for copying, and each posts those that it has done.
#pragma once

#include "proxy/control/copier/server_walk.h"
#include "proxy/control/events.h"
#include "proxy/control/notices/pool_notices.h"

namespace ketamux::control {

class Renewer {
 public:
  // It borrows `pool` and `jobs`.
  Renewer(MonitorContext& context, Events& events, const PoolServers& pool, walks::JobSender& jobs)
      : context_(context), events_(events), pool_(pool), jobs_(jobs), room_(context), has_news_(context.thread.loop) {}

  // As the copier's. For `keys`, see Notice::copier.
  void take_view(std::shared_ptr<const pool::PoolView> view, std::shared_ptr<PoolNotices> notices, notices::Id keys);
  void stop();
  // Some of this proxy's share is left.
  [[nodiscard]] bool is_busy() const { return !work_left().empty(); }

  [[nodiscard]] base::MemoryPool& memory() const { return context_.memory(); }

 private:
  [[nodiscard]] notices::Tick due() const;
  // With the floor that the fold will have there.
  [[nodiscard]] std::map<pool::ServerId, freshness::Floor> work_left() const;
  [[nodiscard]] freshness::Floor floor_of_fold(pool::ServerId server, notices::Tick tick) const;
  base::Task<> run();
  void end_walks();
  void begin_anew(notices::Tick up_to);
  base::Task<> renew(pool::ServerId server, freshness::Floor floor);

  MonitorContext& context_;
  Events& events_;
  const PoolServers& pool_;
  walks::JobSender& jobs_;
  std::shared_ptr<const pool::PoolView> view_;
  std::shared_ptr<PoolNotices> notices_;
  notices::Id keys_ = 0;
  notices::Renewed own_;
  notices::Identities failed_;  // they are tried again after the next change
  notices::Identities reported_;
  RoomWatch room_;
  notices::Copying progress_;
  std::map<pool::ServerId, ServerWalk> walks_;
  base::Signal has_news_;
  base::TaskGroup walkers_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::control
