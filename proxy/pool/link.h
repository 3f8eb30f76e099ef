// One worker's way to one server, guarded by that server's journal: a write that the server does not confirm is
// in the journal before the client hears of it, unless it fails harmlessly.
#pragma once

#include "proxy/pool/abandoned_connections.h"
#include "proxy/pool/lanes.h"
#include "proxy/pool/pace.h"
#include "proxy/pool/view/view.h"

namespace ketamux::pool {

class Link final : private backend::Connection::Observer {
 public:
  Link(net::ThreadContext& thread, size_t worker, ServerId id, std::shared_ptr<Server> server);

  struct Role {
    bool has_left;  // it keeps its credentials then, since the new ones may be for its successors
    bool is_near;
    std::shared_ptr<const RoutedKeys> client_keys;  // see LinkedView
  };
  void configure(const ServerView& view, const Role& role, const conf::Pool& pool, const conf::Limits& limits,
                 const Standing& standing);
  // Fails all that is under way, and all that comes later.
  void give_up();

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
  [[nodiscard]] Ordinal joined() const { return joined_; }
  // Which process a request would reach, as far as is known before it is sent.
  protocol::ServerProcess process(bool is_bulky) {
    const protocol::ServerProcess greeted = lanes_.lane(is_bulky).exchange().process();
    return greeted ? greeted : process_in_view_;
  }
  // The view does not know yet that the present process lacks the items of the last.
  bool has_restarted(bool is_bulky) { return process(is_bulky).is_other_than(process_in_view_); }
  Lanes& lanes() { return lanes_; }
  Pace& pace() { return pace_; }

  // Why a request that arrived then is not to be sent, if so.
  [[nodiscard]] std::optional<Failure> refusal(net::Time arrived) const {
    if (!is_up_ || server_->is_unreachable.load(std::memory_order_relaxed)) return Failure::backend_down;
    if (is_cut_off_) return server_->probe_failure.load();
    // The rest of a long multi-get or pipeline fails with its first part, and does not wait out the timeout again.
    if (timed_out_at_ > arrived && thread_.loop.now() - timed_out_at_ < timeout_) return Failure::timeout;
    return std::nullopt;
  }
  // A client's own request, on the plain path.
  void send(Request& request) {
    count(stats::Backend::requests);
    request.server = static_cast<uint64_t>(id_);
    lanes_.lane(request.is_bulky).submit(request);
  }
  void start(backend::Call& call);
  void count(stats::Backend counter) { counters_.counters.add(counter); }
  // For a request that was not sent.
  void count_failure(Failure failure);

  // Adds calls that end after all the writes of the chosen keys that are now in flight.
  void call_behind_writes(const std::function<bool(std::string_view key)>& is_chosen,
                          std::vector<backend::Call>& calls);

 private:
  void on_connected() override { server_->report(&Server::Watcher::on_connected); }
  void on_fault(const Fault& fault, const backend::Exchange& exchange, std::unique_ptr<net::Socket> socket) override;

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
  AbandonedConnections abandoned_;
  Ordinal joined_ = 0;
  protocol::ServerProcess process_in_view_;
  bool is_up_ = true;
  bool is_cut_off_ = false;
  bool is_near_ = false;
};

}  // namespace ketamux::pool
