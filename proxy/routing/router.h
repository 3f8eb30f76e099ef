// Decides what happens to each request that one worker has for one pool.
#pragma once

#include <list>
#include <optional>

#include "proxy/routing/pool_links.h"
#include "proxy/routing/tour.h"

namespace ketamux::routing {

class Router {
 public:
  Router(net::ThreadContext& thread, size_t worker, std::shared_ptr<SharedPool> shared)
      : links_(thread, worker, std::move(shared)) {}

  // The caller hears of the request once, perhaps before this returns. True if it may have to settle first.
  bool route(Request& request, Caller& caller);

  PoolLinks& links() { return links_; }
  [[nodiscard]] const conf::Pool& pool() const { return *links_.snapshot()->pool; }
  [[nodiscard]] bool is_idle() const { return tours_.empty() && links_.is_idle(); }

 private:
  [[nodiscard]] bool needs_tour(const Request& request) const;
  void start_tour(Request& request, Caller& caller);

  PoolLinks links_;
  std::list<std::optional<Tour>> tours_;
};

}  // namespace ketamux::routing
