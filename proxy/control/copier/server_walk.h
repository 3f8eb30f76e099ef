// Has one server give its items: it notes the keys that may have to be copied, and hands them to a worker in batches,
// at the pool's move_rate. Its old items are renewed by a walk of the same kind.
#pragma once

#include "proxy/base/spool.h"
#include "proxy/control/copier/room_watch.h"
#include "proxy/control/pool_servers.h"
#include "proxy/walks/copy_job.h"

namespace ketamux::control {

class ServerWalk {
 public:
  struct Surroundings {
    MonitorContext& context;
    const PoolServers& pool;
    const std::shared_ptr<const pool::PoolView>& view;  // the newest; its places stay the same
    walks::JobSender& jobs;
    RoomWatch& room;
    notices::Copying& progress;
  };

  ServerWalk(Surroundings around, pool::ServerId server) : around_(around), server_(server) {}
  ServerWalk(Surroundings around, walks::OldItems old) : around_(around), server_(old.server), to_renew_(old) {}

  // Gives the cause if some items stay behind.
  base::Task<std::string> run();
  // Why it gets no further for now, or nothing.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

  [[nodiscard]] base::MemoryPool& memory() const { return around_.context.memory(); }

 private:
  base::Task<std::string> note_keys();
  static void note(std::string_view key, uint32_t bytes, base::Spool& spool);
  base::Task<> copy_all();
  base::Task<> copy_batches(size_t lane, size_t& open, base::Signal& all_ended);
  std::shared_ptr<walks::CopyJob> next_job();
  void take_results(const walks::CopyJob& job, net::Time began);
  [[nodiscard]] bool is_beside_clients() const;
  base::Task<> rest(net::Duration span);
  [[nodiscard]] const conf::Pool& settings() const { return around_.pool.settings(); }
  [[nodiscard]] net::Loop& loop() const { return around_.context.thread.loop; }

  Surroundings around_;
  pool::ServerId server_;
  std::optional<walks::OldItems> to_renew_;
  base::Spool keys_;
  base::Spool failed_;  // for the next pass
  std::set<pool::ServerId> targets_;
  pool::ServerId full_target_ = pool::ServerId::none;
  net::Time next_batch_at_;
  std::optional<uint64_t> client_requests_;
  net::Time clients_seen_at_ = net::Time::min();
  std::string obstacle_;
};

}  // namespace ketamux::control
