// Delivers a far pool's backlog, as a client of that pool would. Only the first worker has one.
#pragma once

#include "proxy/base/alive.h"
#include "proxy/net/alarm.h"
#include "proxy/pool/handler.h"
#include "proxy/pool/view_keeper.h"

namespace ketamux::filters {

// It must outlast the pool.
class BacklogSender {
 public:
  BacklogSender(pool::ViewKeeper& keeper, pool::WriteTally& tally);
  ~BacklogSender() { state_->backlog.send_to(nullptr); }
  BacklogSender(const BacklogSender&) = delete;
  BacklogSender& operator=(const BacklogSender&) = delete;

  void set_front(Handler& front) { front_ = &front; }
  // Meanwhile it begins nothing.
  void set_paused(bool is_paused) {
    is_paused_ = is_paused;
    has_work_.raise();
  }
  [[nodiscard]] bool is_idle() const { return under_way_ == 0; }
  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  using Backlog = freshness::Backlog;

  base::Task<> run();
  void send_all(Backlog::Queue queue, size_t most);
  base::Task<> deliver(Backlog::Delivery delivery, Backlog::Queue queue);
  base::Task<> flush(uint64_t stamp);
  [[nodiscard]] size_t usable_servers() const;
  [[nodiscard]] bool are_all_usable() const;  // that are in service

  pool::ViewKeeper& keeper_;
  const std::shared_ptr<pool::PoolState> state_;
  net::ThreadContext& thread_;
  pool::WriteTally& tally_;
  Handler* front_ = nullptr;
  net::Alarm has_work_;
  size_t under_way_ = 0;
  size_t retries_under_way_ = 0;
  bool has_retry_arrived_ = false;  // since the last round of them began
  net::Time next_retry_;
  net::Time next_flush_;
  net::Duration flush_pause_{};  // zero before the first attempt
  bool is_paused_ = false;
  base::Alive alive_;
  base::TaskGroup tasks_;
};

}  // namespace ketamux::filters
