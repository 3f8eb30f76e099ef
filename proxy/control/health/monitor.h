// Looks after one server: probes it, judges its health and has it caught up.
//
// A server has one endpoint for life. For a host name, that is the first at which a probe is answered; until then
// workers send it nothing. If the name leads elsewhere later, another Monitor takes over, because nothing that is known
// of this server holds for the next.
#pragma once

#include "proxy/control/health/catch_up.h"
#include "proxy/control/health/health.h"
#include "proxy/control/health/name_watch.h"
#include "proxy/control/health/refill.h"
#include "proxy/control/health/removed_servers.h"
#include "proxy/control/views/report.h"
#include "proxy/net/alarm.h"

namespace ketamux::control {

// What all monitors share.
struct MonitorContext {
  [[nodiscard]] base::MemoryPool& memory() const { return thread.memory; }

  net::ThreadContext& thread;
  net::Resolver& resolver;
  std::function<void()> on_news;  // some monitor has_news()
  base::Signal view_is_adopted;   // by every worker
  std::shared_ptr<shared::JournalBudget> journal_budget = std::make_shared<shared::JournalBudget>();
  RemovedServers removed_servers;
  uint32_t servers_made = 0;
};

class Monitor final : private shared::Server::Watcher {
 public:
  // `endpoints` are where the backend's name is known to lead, if it is.
  Monitor(MonitorContext& context, const conf::Config& config, const conf::Pool& pool, const conf::Backend& backend,
          std::vector<net::Endpoint> endpoints = {});
  ~Monitor();
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  // Without trust, all that the server holds counts as absent, and it does not serve before its floor is read.
  void start(bool is_trusted);
  // The address stays the same.
  void reconfigure(const conf::Config& config, const conf::Pool& pool, const conf::Backend& backend);
  void distrust();
  void set_drained(bool drained);

  // Whether the next view would differ for its sake. take_report() makes it false.
  [[nodiscard]] bool has_news() const { return has_news_; }
  ServerReport take_report();
  // A view made from that report is about to be published, with these floors for the server in this pool.
  void on_publishing(uint64_t view_number, std::vector<shared::Floor> floors, std::shared_ptr<shared::PoolState> pool);
  // The same view drops servers at these endpoints. If this one follows one of them into service, its floor was read
  // while that still took writes, and so is read again.
  void succeed(const std::vector<net::Endpoint>& removed);
  // A floor under all that it holds now. If it cannot be asked, or is too slow, take unknown_floor().
  [[nodiscard]] bool can_read_floor() const { return may_call_ && health_.is_up(); }
  base::Task<std::optional<shared::Floor>> read_floor() { return examiner_.read_floor(); }
  shared::Floor unknown_floor() { return examiner_.unknown_floor(); }

  [[nodiscard]] shared::ServerId id() const { return id_; }
  [[nodiscard]] State state() const;
  // It is ready to serve, or is known not to be. A start or a reload waits a moment for that.
  [[nodiscard]] bool is_decided() const { return health_.is_failing_probes() || (endpoint_ && is_fit()); }
  // Its name no longer leads to its endpoint.
  [[nodiscard]] bool has_moved() const;
  [[nodiscard]] bool was_in_a_view() const { return was_in_a_view_; }
  [[nodiscard]] bool is_trusted_from_start() const { return is_trusted_from_start_; }
  [[nodiscard]] const conf::Backend& backend() const { return backend_; }
  [[nodiscard]] const std::optional<net::Endpoint>& endpoint() const { return endpoint_; }
  [[nodiscard]] const std::vector<net::Endpoint>& name_leads_to() const { return name_.endpoints(); }
  [[nodiscard]] const Health& health() const { return health_; }
  [[nodiscard]] const std::optional<Abilities>& abilities() const { return examiner_.abilities(); }
  [[nodiscard]] const std::string& last_error() const { return last_error_; }
  [[nodiscard]] uint64_t restarts() const { return restarts_; }
  [[nodiscard]] net::Duration refill_left() const { return has_replicas_ ? refill_.left(now()) : net::Duration(); }
  [[nodiscard]] const std::shared_ptr<shared::Server>& server() const { return server_; }
  [[nodiscard]] base::MemoryPool& memory() const { return context_.thread.memory; }

 private:
  void on_fault(const Fault& fault) override;
  void on_journal_work() override { has_work_.raise(); }
  void on_connected() override;
  void on_connection_loss();
  void on_lookup();

  base::Task<> keep_probing();
  base::Task<std::optional<Fault>> probe();
  base::Task<> examine(std::string version);
  base::Task<> keep_catching_up();
  void changed();

  [[nodiscard]] ServerReport report() const;
  [[nodiscard]] bool is_fit() const { return health_.is_up() && catch_up_.is_caught_up(); }
  [[nodiscard]] net::Time now() const { return context_.thread.loop.now(); }

  MonitorContext& context_;
  const shared::ServerId id_;
  conf::Backend backend_;
  net::Duration timeout_{};
  net::Duration interval_{};
  net::Duration warm_up_{};
  bool has_replicas_ = false;

  base::Alive alive_;
  std::shared_ptr<shared::Server> server_;
  NameWatch name_;
  std::optional<net::Endpoint> endpoint_;
  size_t endpoints_tried_ = 0;
  ControlConnection connection_;
  Examiner examiner_;
  CatchUp catch_up_;
  Health health_;
  Refill refill_;

  bool is_trusted_from_start_ = true;
  bool was_in_a_view_ = false;
  bool is_drained_ = false;
  bool is_greeted_ = false;  // on the present connection
  bool may_call_ = false;    // after a failure, not before the next answered probe
  bool has_served_ = false;
  bool has_been_routed_to_ = false;
  bool is_successor_ = false;
  bool has_news_ = true;
  uint64_t restarts_ = 0;
  std::string last_error_;
  ServerReport reported_;
  State last_state_ = State::recovering;
  std::vector<shared::Floor> floors_;  // of the published view

  net::Alarm next_probe_;
  base::Signal has_work_;
  base::TaskGroup tasks_;
};

using Monitors = std::vector<std::shared_ptr<Monitor>>;

}  // namespace ketamux::control
