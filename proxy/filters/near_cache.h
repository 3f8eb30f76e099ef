// One worker's near cache for one pool: the filter that answers reads of hot keys from the proxy's own memory.
//
// An entry is good until its `ttl` is over, counted from when its read came in, or until a write of its key ends in any
// thread. A client whose own write of the key is still under way is not answered from it.
#pragma once

#include "conf/config.h"
#include "proxy/base/task.h"
#include "proxy/filters/reply_store.h"
#include "proxy/net/thread_context.h"
#include "proxy/pool/handler.h"
#include "proxy/pool/view/write_tally.h"
#include "proxy/stats/popularity.h"

namespace ketamux::filters {

class NearCache final : public Handler {
 public:
  NearCache(net::ThreadContext& thread, stats::Counters<stats::Proxy>& counters, pool::WriteTally& tally);

  // New settings empty it. With none, it takes no requests.
  void configure(const std::optional<conf::NearCache>& settings, size_t threads, Handler& next);
  void submit(Request& request, Caller& caller) override;
  [[nodiscard]] base::MemoryPool& memory() const { return thread_.memory; }

 private:
  struct Contents {
    Contents(conf::NearCache its_settings, NearCache& cache, size_t threads)
        : settings(std::move(its_settings)),
          replies(cache.thread_.memory, cache.counters_, settings.memory / threads),
          popularity(settings.ttl) {}

    conf::NearCache settings;
    ReplyStore replies;
    stats::Popularity<2048> popularity;
  };

  [[nodiscard]] bool may_hold(const Request& request) const;
  base::Task<> fill(Request& read, Caller& caller, uint64_t writes);
  void keep(const Request& read, const protocol::Reply& reply, uint64_t writes);
  void sweep();

  net::ThreadContext& thread_;
  stats::Counters<stats::Proxy>& counters_;
  pool::WriteTally& tally_;
  Handler* next_ = nullptr;
  std::unique_ptr<Contents> contents_;
  std::unique_ptr<net::Timer> sweep_timer_;
  base::TaskGroup fills_;
};

}  // namespace ketamux::filters
