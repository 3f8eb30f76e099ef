// The filter that sends the requests for a share of a pool's keys to another pool as well, as *shadows*. No client
// waits for a shadow, and its reply is only counted.
#pragma once

#include "proxy/base/signal.h"
#include "proxy/base/task.h"
#include "proxy/net/thread_context.h"
#include "proxy/pool/handler.h"
#include "proxy/stats/counters.h"

namespace ketamux::filters {

using MirrorCounters = std::shared_ptr<stats::Counters<stats::Mirror>>;

// All of one worker's shadows that are under way. It must outlast the pools that they are in.
class Shadows {
 public:
  Shadows(net::ThreadContext& thread, size_t workers) : thread_(thread), workers_(workers), one_ended_(thread.loop) {}

  [[nodiscard]] bool has_room_for(const Request& request) const;
  // Submits the request to `pool`, and its shadow to `target`.
  void submit(Request& request, Caller& caller, Handler& pool, Handler& target, MirrorCounters counters) {
    tasks_.start(compare(request, caller, pool, target, std::move(counters)));
  }
  // Ends when those that are under way now have.
  base::Task<> wait_for_all();
  void abandon() { tasks_.abandon(); }
  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  class Shadow;

  base::Task<> compare(Request& request, Caller& caller, Handler& pool, Handler& target, MirrorCounters counters);

  net::ThreadContext& thread_;
  size_t workers_;
  size_t bytes_ = 0;
  uint64_t started_ = 0;
  base::ListNode under_way_;  // the oldest first
  base::Signal one_ended_;
  base::TaskGroup tasks_;
};

class MirrorFilter final : public Handler {
 public:
  MirrorFilter(Shadows& shadows, MirrorCounters counters) : shadows_(shadows), counters_(std::move(counters)) {}

  void configure(Handler& next, Handler& target, double share);
  void submit(Request& request, Caller& caller) override;

 private:
  Shadows& shadows_;
  MirrorCounters counters_;
  Handler* next_ = nullptr;
  Handler* target_ = nullptr;
  uint64_t chosen_below_ = 0;
};

}  // namespace ketamux::filters
