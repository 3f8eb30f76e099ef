#include "proxy/control/copier/room_watch.h"

#include <fmt/core.h>

namespace ketamux::control {

namespace {

// Here the first pages of all classes together are no small part of the limit.
constexpr uint64_t kSmallServer = uint64_t{128} << 20;

// Each item takes a whole chunk of its slab class, and each chunk its share of a page. A class keeps its last page.
uint64_t bytes_in_chunks(const protocol::StatsReply& slabs) {
  constexpr int kMostClasses = 64;
  constexpr uint64_t kPageBytes = uint64_t{1} << 20;
  uint64_t bytes = 0;
  for (int i = 1; i < kMostClasses; ++i) {
    if (const uint64_t per_page = slabs.number(fmt::format("{}:chunks_per_page", i)).value_or(0); per_page != 0)
      bytes += std::max(slabs.number(fmt::format("{}:used_chunks", i)).value_or(0), per_page) * kPageBytes / per_page;
  }
  return bytes;
}

}  // namespace

base::Task<> RoomWatch::ask(const std::set<pool::ServerId>& servers) {
  std::vector<std::pair<pool::ServerId, backend::Call>> calls;
  for (const pool::ServerId id : servers) {
    Monitor& monitor = *context_.monitors.at(id);
    // Only a memcached is sure to answer `stats`.
    if (rooms_[id].allowance <= 0 && !full_.contains(id) && monitor.process() && monitor.prober().may_call())
      calls.emplace_back(id, monitor.connection().call(protocol::kStatsCommand));
  }
  for (const auto& [id, call] : calls) {
    co_await call.wait();
    if (!call->is_accepted()) continue;
    const protocol::StatsReply stats(call->reply);
    const uint64_t limit = stats.number("limit_maxbytes").value_or(INT64_MAX);
    uint64_t used = stats.number("bytes").value_or(0);
    const auto monitor = context_.monitors.find(id);
    if ((used > limit / 3 || limit <= kSmallServer) && monitor != context_.monitors.end() &&
        monitor->second->prober().may_call()) {
      const backend::Call slabs = monitor->second->connection().call(protocol::kSlabsCommand);
      co_await slabs.wait();
      if (slabs->is_accepted()) used = std::max(used, bytes_in_chunks(protocol::StatsReply(slabs->reply)));
    }
    judge(id, limit, used, stats.number("evictions").value_or(0));
  }
}

// Free chunks may be of other sizes than those needed. So evictions count too. They are seen within a few steps, and
// take the items that have been idle longest.
void RoomWatch::judge(pool::ServerId server, uint64_t limit, uint64_t used, uint64_t evictions) {
  Room& room = rooms_[server];
  if (used > limit / 10 * 9 || evictions > room.evictions.value_or(evictions)) full_.insert(server);
  const uint64_t step = std::min(limit / 512, kLargestStep);
  least_step_ = std::min(least_step_, step);
  room = {static_cast<int64_t>(step), evictions};
}

}  // namespace ketamux::control
