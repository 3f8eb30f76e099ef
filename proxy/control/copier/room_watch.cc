#include "proxy/control/copier/room_watch.h"

namespace ketamux::control {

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
    if (call->is_accepted()) judge(id, protocol::StatsReply(call->reply));
  }
}

// Items never take all of the limit, since each is rounded up to its slab class. So evictions count too. They
// are seen within a few steps, and take the items that have been idle longest.
void RoomWatch::judge(pool::ServerId server, const protocol::StatsReply& stats) {
  Room& room = rooms_[server];
  const uint64_t limit = stats.number("limit_maxbytes").value_or(INT64_MAX);
  const uint64_t used = stats.number("bytes").value_or(0);
  const uint64_t evictions = stats.number("evictions").value_or(0);
  if (used > limit / 10 * 9 || evictions > room.evictions.value_or(evictions)) full_.insert(server);
  const uint64_t step = std::min(limit / 512, kLargestStep);
  least_step_ = std::min(least_step_, step);
  room = {static_cast<int64_t>(step), evictions};
}

}  // namespace ketamux::control
