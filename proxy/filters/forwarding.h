// The filter that puts writes into the backlogs of far pools, once the local pool has ended them.
#pragma once

#include "proxy/base/task.h"
#include "proxy/freshness/backlog.h"
#include "proxy/net/thread_context.h"
#include "proxy/pool/handler.h"

namespace ketamux::filters {

struct FarPools {
  using Backlogs = std::vector<std::shared_ptr<freshness::Backlog>>;

  Backlogs also;        // these get the write
  Backlogs invalidate;  // and these a delete
};

// All of one worker's writes that are to be forwarded. It must outlast the pools that they are in.
class ForwardedWrites {
 public:
  explicit ForwardedWrites(net::ThreadContext& thread) : thread_(thread) {}

  void submit(Request& request, Caller& caller, Handler& local, std::shared_ptr<const FarPools> far) {
    tasks_.start(run(request, caller, local, std::move(far)));
  }
  void abandon() { tasks_.abandon(); }
  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  base::Task<> run(Request& request, Caller& caller, Handler& local, std::shared_ptr<const FarPools> far);

  net::ThreadContext& thread_;
  base::TaskGroup tasks_;
};

class ForwardingFilter final : public Handler {
 public:
  ForwardingFilter(ForwardedWrites& writes, Handler& local, FarPools far)
      : writes_(writes), local_(local), far_(std::make_shared<FarPools>(std::move(far))) {}

  void submit(Request& request, Caller& caller) override;

 private:
  ForwardedWrites& writes_;
  Handler& local_;
  std::shared_ptr<const FarPools> far_;
};

}  // namespace ketamux::filters
