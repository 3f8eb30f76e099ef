// Keeps one worker's pools and listeners in step with the newest view.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "proxy/filters/backlog_sender.h"
#include "proxy/filters/forwarding.h"
#include "proxy/filters/leases.h"
#include "proxy/filters/listener.h"
#include "proxy/filters/mirror.h"
#include "proxy/filters/near_cache.h"
#include "proxy/filters/user_gate.h"
#include "proxy/pool/pool.h"
#include "proxy/security/users.h"
#include "proxy/stats/proxy_stats.h"
#include "proxy/walks/listing.h"

namespace ketamux::filters {

class Router {
 public:
  Router(net::ThreadContext& thread, pool::SnapshotChannel& channel, stats::ProxyStats& stats);

  // Call it after receiving commands and before submitting them. Then a command that is sent after another was answered
  // is never routed by an older view.
  void refresh() {
    if (channel_.news() != news_seen_) take_news();
  }

  void on_new_config(std::function<void()> callback) { on_new_config_ = std::move(callback); }

  // No pool has work under way.
  [[nodiscard]] bool is_idle() const;
  // Some far pool lacks a write that may arrive in a moment.
  [[nodiscard]] bool is_forwarding() const;
  // For a takeover. Meanwhile no reader waits for a lease, and nothing more is sent to far pools.
  void set_paused(bool is_paused);
  // No reader waits for a lease any more.
  void finish_up();
  // For a process that stops, so that its journals are complete.
  void doubt_unfinished_writes();
  // Ends all work where it stands. Call it before the clients are destroyed, whose requests that work refers to.
  void abandon_all();

  [[nodiscard]] size_t worker() const { return worker_.number; }
  [[nodiscard]] const conf::Config& config() const { return *routes_.config; }
  [[nodiscard]] uint32_t config_number() const { return routes_.config_number; }
  // Whether `users_file` has lost a login that it once had.
  [[nodiscard]] bool is_revoked(const security::LoginId& login) const {
    return !login.empty() && users_ != nullptr && !users_->still_has(login);
  }
  // Null if the client is not subject to `access`. Its user is its login, or else the first name in its
  // certificate that is listed.
  std::unique_ptr<UserGate> gate_for(const Listener& listener, const security::LoginId& login,
                                     const net::Socket& socket);
  // Null for an address that was never in the config.
  Listener* listener(const std::string& address);
  // One that is in several pools comes once.
  [[nodiscard]] std::vector<const pool::Server*> servers_behind(const Listener& listener) const;

  [[nodiscard]] std::unique_ptr<walks::Listing> list_keys(const Listener& listener, const UserGate* gate,
                                                          walks::Listing::Filter filter) const;
  [[nodiscard]] pool::WriteTally& write_tally() const { return channel_.write_tally(); }
  [[nodiscard]] base::MemoryPool& memory() const { return worker_.thread.memory; }

 private:
  // A pool, with the filters that can stand before it.
  struct FilteredPool {
    FilteredPool(Router& router, const std::shared_ptr<pool::PoolState>& state);

    pool::ViewKeeper& keeper() { return pool.keeper(); }

    [[nodiscard]] bool is_idle() const {
      return pool.is_idle() && jobs.is_idle() && (!leases || leases->is_idle()) && (!sender || sender->is_idle());
    }

    walks::OpenRequests job_requests;
    // These are made when they are first needed.
    std::optional<Leases> leases;
    std::optional<BacklogSender> sender;
    pool::Pool pool;
    MirrorFilter mirror;
    NearCache near_cache;
    walks::JobRunner jobs;
  };

  static pool::WorkerContext join(Router& router, net::ThreadContext& thread, stats::ProxyStats& stats);

  void take_news();
  void route_by(const pool::Snapshot& snapshot);
  void switch_config(const pool::Snapshot& snapshot);
  Handler& chain_filters(size_t pool);
  Handler& add_forwarding(Handler& local, const std::vector<std::string>& also, std::vector<std::string> invalidate);
  void chain_all();
  void pass_on_pause();
  base::Task<> adopt(bool ends_mirror);
  void free_idle();

  pool::SnapshotChannel& channel_;
  stats::ProxyStats& stats_;
  pool::WorkerContext worker_;
  uint64_t news_seen_ = 0;
  uint64_t view_number_ = 0;
  Routes routes_;
  const security::Users* users_ = nullptr;  // of the config
  std::function<void()> on_new_config_;
  Shadows shadows_;
  ForwardedWrites forwarded_writes_{worker_.thread};
  std::list<ForwardingFilter> forwarding_filters_;
  std::optional<net::Time> paused_at_;
  bool is_finishing_ = false;
  std::vector<std::unique_ptr<FilteredPool>> pools_;  // in the config's order
  std::vector<std::unique_ptr<FilteredPool>> removed_pools_;
  std::map<std::string, Listener> listeners_;
  std::unique_ptr<net::Timer> free_idle_timer_;
  base::TaskGroup adoption_;
};

}  // namespace ketamux::filters
