// The handler that sends a share of a pool's keys' requests to another pool as well, as *shadows*. Nobody waits for a
// shadow, and its reply is only counted.
#pragma once

#include "proxy/base/signal.h"
#include "proxy/base/task.h"
#include "proxy/net/thread_context.h"
#include "proxy/pool/handler.h"
#include "proxy/stats/counters.h"

namespace ketamux::filters {

using Counters = stats::Counters<stats::Mirror>;

// All of one worker's shadows that are under way. It must outlast the pools that they are in.
class Shadows {
 public:
  Shadows(net::ThreadContext& thread, size_t workers) : thread_(thread), workers_(workers), pair_ended_(thread.loop) {}
  ~Shadows() { abandon(); }
  Shadows(const Shadows&) = delete;
  Shadows& operator=(const Shadows&) = delete;

  // Sends a shadow of the request if there is room for one. Returns the caller to submit the request itself with.
  Caller& cast(const Request& request, Caller& caller, Handler& mirror, const std::shared_ptr<Counters>& counters);
  // Ends when those that are under way now have.
  base::Task<> wait_for_all();
  void abandon();
  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  class Pair;

  net::ThreadContext& thread_;
  size_t workers_;
  size_t bytes_ = 0;
  uint64_t cast_ = 0;
  base::ListNode pairs_;  // the oldest first
  base::Signal pair_ended_;
};

class Mirror final : public Handler {
 public:
  Mirror(Shadows& shadows, Handler& pool, std::shared_ptr<Counters> counters)
      : shadows_(shadows), pool_(pool), counters_(std::move(counters)) {}

  void configure(Handler& mirror, double share);
  void submit(Request& request, Caller& caller) override;

 private:
  Shadows& shadows_;
  Handler& pool_;
  std::shared_ptr<Counters> counters_;
  Handler* mirror_ = nullptr;
  uint64_t chosen_below_ = 0;
};

}  // namespace ketamux::filters
