// Looks after one server: probes it, judges its health and has it caught up.
//
// A server has one endpoint for life. For a host name, that is the first at which a probe is answered; until then
// workers send it nothing. If the name leads elsewhere later, another Monitor takes over, because nothing that is known
// of this server holds for the next.
#pragma once

#include "proxy/control/health/catch_up.h"
#include "proxy/control/health/health.h"
#include "proxy/control/health/monitor_context.h"
#include "proxy/control/health/name_watch.h"
#include "proxy/control/health/peer_detector.h"
#include "proxy/control/views/report.h"
#include "proxy/net/alarm.h"

namespace ketamux::control {

// A process resets its connections as it ends, so a server runs only what had reached it, and does so at once. Its
// writes stay in doubt until the server has answered for this long.
constexpr std::chrono::seconds kInheritedDoubt(2);

class Monitor final : private pool::Server::Watcher, public std::enable_shared_from_this<Monitor> {
 public:
  // Of what a server holds when its monitor starts.
  enum class Trust : uint8_t {
    whole,
    none,     // it counts as absent, and the server does not serve before its floor is read
    joining,  // the same, but the floor may be that of another proxy which has added the server already
  };
  // What this process alone would say of the server.
  enum class Opinion : uint8_t { none, down, recovering, fit };

  // `endpoints` are where the backend's name is known to lead, if it is.
  Monitor(MonitorContext& context, pool::ServerId id, const conf::Config& config, const conf::Pool& pool,
          const conf::Backend& backend, std::vector<net::Endpoint> endpoints = {});
  ~Monitor();
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  void start(Trust trust);
  // Takes the endpoint that others have chosen.
  void pin(const net::Endpoint& endpoint) { endpoint_ = endpoint; }
  // Goes on from a published view that another process made: its floors, and for a lone proxy its state too.
  void resume(const pool::ServerView& view);
  // Adds the journal of an earlier process. Its doubts last until the server has answered for a while.
  void inherit(const freshness::Journal::Contents& journal);
  // The address stays the same.
  void reconfigure(const conf::Config& config, const conf::Pool& pool, const conf::Backend& backend);
  void distrust();
  // For an operator. A drain in the file is another matter.
  void set_drained(bool drained);
  // Takes what the next view needs of its entry in that view's config, before reconfigure() brings the rest.
  void follow_entry(const conf::Backend& backend);

  // Whether the next view would differ for its sake. take_report() makes it false.
  [[nodiscard]] bool has_news() const { return has_news_; }
  ServerReport take_report();
  // A view with the server is about to be published.
  struct Role {
    std::vector<freshness::Floor> floors;
    bool is_in_service;  // up, and on the ring
    bool has_followers;  // for some keys, perhaps
    bool detects_peers;  // it is one of those at which the pool looks for other proxies
  };
  void on_publishing(uint64_t view_number, const pool::ServerView& view, Role role,
                     std::shared_ptr<pool::PoolState> pool);
  // The same view drops servers at these endpoints. If this one follows one of them into service, its floor was read
  // while that still took writes, and so is read again.
  void succeed(const std::vector<net::Endpoint>& removed);
  // A floor under all that it holds now. If it cannot be asked, or is too slow, take unknown_floor().
  [[nodiscard]] bool can_read_floor() const { return may_call_ && health_.is_up(); }
  base::Task<std::optional<freshness::Floor>> read_floor(std::optional<Occasion> occasion = std::nullopt);
  freshness::Floor unknown_floor() { return examiner_.unknown_floor(); }

  // Works off the journal now, and not only after the next probe.
  void hurry() { has_work_.raise(); }
  ControlConnection& connection() { return connection_; }

  [[nodiscard]] Opinion opinion() const;
  [[nodiscard]] const freshness::FloorNews& floor_news() const { return examiner_.floor_news(); }
  [[nodiscard]] pool::ServerId id() const { return id_; }
  [[nodiscard]] State state() const;
  // It is ready to serve, or is known not to be. A start or a reload waits a moment for that.
  [[nodiscard]] bool is_decided() const;
  // Its name no longer leads to its endpoint.
  [[nodiscard]] bool has_moved() const;
  [[nodiscard]] bool is_drained_by_operator() const { return is_drained_; }
  [[nodiscard]] bool was_in_a_view() const { return was_in_a_view_; }
  [[nodiscard]] bool is_trusted_from_start() const { return trust_at_start_ == Trust::whole; }
  [[nodiscard]] const conf::Backend& backend() const { return backend_; }
  [[nodiscard]] const std::optional<net::Endpoint>& endpoint() const { return endpoint_; }
  [[nodiscard]] const std::vector<net::Endpoint>& name_leads_to() const { return name_.endpoints(); }
  [[nodiscard]] const Health& health() const { return health_; }
  [[nodiscard]] const std::optional<Abilities>& abilities() const { return examiner_.abilities(); }
  [[nodiscard]] const std::string& last_error() const { return last_error_; }
  [[nodiscard]] std::time_t last_error_time() const { return last_error_time_; }
  [[nodiscard]] uint64_t restarts() const { return restarts_; }
  [[nodiscard]] bool has_seen_other_proxies() const { return peer_detector_.has_seen_other_proxies(now()); }
  [[nodiscard]] const std::shared_ptr<pool::Server>& server() const { return server_; }
  [[nodiscard]] base::MemoryPool& memory() const { return context_.thread.memory; }

 private:
  void on_fault(const Fault& fault) override;
  void on_journal_work() override { has_work_.raise(); }
  void on_connected() override;
  void on_lookup();

  base::Task<> keep_probing();
  base::Task<std::optional<Fault>> probe();
  base::Task<> examine(std::string version);
  base::Task<> poll_figures();
  base::Task<> keep_catching_up();
  void note_error(std::string text);
  void leave_floor_to_leader();
  void changed();
  std::optional<Examiner::Sharing> sharing_for(std::optional<Occasion> occasion);

  [[nodiscard]] ServerReport report() const;
  [[nodiscard]] bool is_fit() const { return health_.is_up() && catch_up_.is_caught_up(); }
  [[nodiscard]] net::Time now() const { return context_.thread.loop.now(); }

  MonitorContext& context_;
  const pool::ServerId id_;
  conf::Backend backend_;
  backend::Credentials credentials_;
  net::Duration timeout_{};
  net::Duration interval_{};

  base::Alive alive_;
  std::shared_ptr<pool::Server> server_;
  NameWatch name_;
  std::optional<net::Endpoint> endpoint_;
  size_t endpoints_tried_ = 0;
  ControlConnection connection_;
  Examiner examiner_;
  CatchUp catch_up_;
  Health health_;
  PeerDetector peer_detector_;
  std::optional<freshness::Doubt> inherited_doubt_;
  std::optional<net::Time> answering_since_;

  Trust trust_at_start_ = Trust::whole;
  bool was_in_a_view_ = false;
  bool is_drained_ = false;
  bool is_drained_by_file_ = false;
  bool is_greeted_ = false;  // on the present connection
  bool may_call_ = false;    // after a failure, not before the next answered probe
  bool has_been_routed_to_ = false;
  bool is_successor_ = false;
  bool has_looked_up_ = false;
  bool has_warned_of_addresses_ = false;
  bool has_news_ = true;
  uint64_t restarts_ = 0;
  std::string last_error_;
  std::time_t last_error_time_ = 0;
  net::Time next_poll_;
  ServerReport reported_;
  Opinion last_opinion_ = Opinion::none;
  Role role_{};
  bool is_routed_to_ = false;

  net::Alarm next_probe_;
  base::Signal has_work_;
  base::TaskGroup tasks_;
};

using Monitors = std::vector<std::shared_ptr<Monitor>>;

}  // namespace ketamux::control
