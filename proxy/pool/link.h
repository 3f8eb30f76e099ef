// One worker's way to one server, guarded by that server's journal: a write that the server does not confirm is
// in the journal before the client hears of it, unless it fails harmlessly.
#pragma once

#include <list>

#include "proxy/base/task.h"
#include "proxy/pool/abandoned_connection.h"
#include "proxy/pool/lanes.h"
#include "proxy/pool/pace.h"
#include "proxy/pool/view/view.h"

namespace ketamux::pool {

class Link final : private backend::Connection::Observer {
 public:
  Link(net::ThreadContext& thread, size_t worker, ServerId id, std::shared_ptr<Server> server);

  // A server that has left the pool keeps its credentials, since the new ones may be for its successors.
  void configure(const ServerView& view, bool has_left, const conf::Pool& pool, const conf::Limits& limits,
                 const backend::Permit* permit);

  [[nodiscard]] Server& server() const { return *server_; }
  [[nodiscard]] freshness::Journal& journal() const { return server_->journal; }
  [[nodiscard]] bool is_up() const { return is_up_; }
  [[nodiscard]] bool is_idle() const { return lanes_.is_idle(); }
  // Its doubts would end with it.
  [[nodiscard]] bool has_abandoned_connections() const { return !abandoned_.empty(); }
  [[nodiscard]] ServerId id() const { return id_; }
  // Of a replica: see Place.
  [[nodiscard]] uint64_t cas_offset() const { return cas_offset_; }
  // In this proxy's zone.
  [[nodiscard]] bool is_near() const { return is_near_; }
  void set_near(bool is_near) { is_near_ = is_near; }
  Lanes& lanes() { return lanes_; }
  Pace& pace() { return pace_; }

  // Why a request that arrived then is not to be sent, if so.
  [[nodiscard]] std::optional<Failure> refusal(net::Time arrived) const {
    if (!is_up_ || server_->is_unreachable.load(std::memory_order_relaxed)) return Failure::backend_down;
    // The rest of a long multi-get or pipeline fails with its first part, and does not wait out the timeout again.
    if (timed_out_at_ > arrived && thread_.loop.now() - timed_out_at_ < timeout_) return Failure::timeout;
    return std::nullopt;
  }
  // A client's own request, on the plain path.
  void send(Request& request) {
    count(stats::Backend::requests);
    request.server = static_cast<uint64_t>(id_);
    lanes_.lane_for(request).submit(request);
  }
  void start(backend::Call& call);
  void count(stats::Backend counter) { counters_.counters.add(counter); }
  // For a request that was not sent.
  void count_failure(Failure failure);

  // Adds calls that end after all the writes now in flight.
  void call_behind_writes(std::vector<backend::Call>& calls);
  // A write in flight for a key that has left this server could land after newer writes, and after the delete or the
  // floor that should cover those. So it is in doubt until a command behind it is answered.
  void doubt_writes(const std::function<bool(std::string_view key)>& has_left);

  base::MemoryPool& memory() { return thread_.memory; }

 private:
  void on_connected() override { server_->report(&Server::Watcher::on_connected); }
  void on_fault(const Fault& fault, const backend::Exchange& exchange, std::unique_ptr<net::Socket> socket) override;

  base::Task<> hold_doubt(std::unique_ptr<freshness::Doubt> doubt);

  net::ThreadContext& thread_;
  std::shared_ptr<Server> server_;
  BackendCounters& counters_;
  Lanes lanes_;
  Pace pace_;
  net::Duration timeout_{};
  net::Time timed_out_at_ = net::Time::min();
  ServerId id_;
  uint64_t cas_offset_ = 0;
  std::optional<backend::Credentials> credentials_;
  std::list<std::optional<AbandonedConnection>> abandoned_;
  base::TaskGroup doubts_;
  bool is_up_ = true;
  bool is_near_ = false;
};

}  // namespace ketamux::pool
