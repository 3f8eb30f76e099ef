// The control thread's side of one server. It has it probed (prober.h), examined (examiner.h) and caught up
// (catch_up.h), and sums up what those find as the server's state and its report for the next view.
#pragma once

#include "proxy/control/health/catch_up.h"
#include "proxy/control/health/peer_detector.h"
#include "proxy/control/views/report.h"

namespace ketamux::control {

class Monitor final : private pool::Server::Watcher,
                      private Prober::Listener,
                      public std::enable_shared_from_this<Monitor> {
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
  void pin(const net::Endpoint& endpoint) { prober_.pin(endpoint); }
  // Goes on from a published view that another process made: its floors, and for a lone proxy its state too.
  void resume(const pool::ServerView& view);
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
  void on_publishing(uint64_t view_number, const pool::ServerView& view, Role role,
                     std::shared_ptr<pool::PoolState> pool);
  // A floor under all that it holds now. If it cannot be asked, or is too slow, take unknown_floor().
  [[nodiscard]] bool can_read_floor() const { return prober_.may_call(); }
  base::Task<std::optional<freshness::Floor>> read_floor(std::optional<Occasion> occasion) {
    return examiner_.read_floor(occasion);
  }
  freshness::Floor unknown_floor() { return examiner_.unknown_floor(); }

  CatchUp& catch_up() { return catch_up_; }
  ControlConnection& connection() { return connection_; }

  [[nodiscard]] Opinion opinion() const;
  [[nodiscard]] const freshness::FloorNews& floor_news() const { return examiner_.floor_news(); }
  [[nodiscard]] pool::ServerId id() const { return id_; }
  [[nodiscard]] State state() const;
  // It is ready to serve, or is known not to be. A start or a reload waits a moment for that.
  [[nodiscard]] bool is_decided() const;
  // Its name no longer leads to its endpoint.
  [[nodiscard]] bool has_moved() const { return endpoint() && prober_.name().rules_out(*endpoint()); }
  [[nodiscard]] bool is_drained_by_operator() const { return is_drained_by_operator_; }
  [[nodiscard]] bool was_in_a_view() const { return role_.is_in_view; }
  [[nodiscard]] bool is_trusted_from_start() const { return is_trusted_from_start_; }
  [[nodiscard]] const conf::Backend& backend() const { return backend_; }
  [[nodiscard]] const std::optional<net::Endpoint>& endpoint() const { return prober_.endpoint(); }
  [[nodiscard]] const std::vector<net::Endpoint>& name_leads_to() const { return prober_.name().endpoints(); }
  [[nodiscard]] const Health& health() const { return prober_.health(); }
  [[nodiscard]] const std::optional<Abilities>& abilities() const { return examiner_.abilities(); }
  [[nodiscard]] const std::string& last_error() const { return prober_.last_error(); }
  [[nodiscard]] std::time_t last_error_time() const { return prober_.last_error_time(); }
  [[nodiscard]] protocol::ServerProcess process() const { return examiner_.process(); }
  [[nodiscard]] uint64_t restarts() const { return examiner_.restarts(); }
  [[nodiscard]] bool has_seen_other_proxies() const { return peer_detector_.has_seen_other_proxies(now()); }
  [[nodiscard]] const std::shared_ptr<pool::Server>& server() const { return server_; }
  [[nodiscard]] base::MemoryPool& memory() const { return context_.thread.memory; }

 private:
  void on_fault(const Fault& fault) override;
  void on_journal_work() override { catch_up_.hurry(); }
  void on_connected() override;
  base::Task<> examine(std::string version) override;
  void on_probed(bool is_answered) override;
  void on_lookup() override { changed(); }

  base::Task<> poll_figures();
  void changed();
  [[nodiscard]] ServerReport report() const;
  [[nodiscard]] bool is_fit() const { return health().is_up() && catch_up_.is_caught_up(); }
  [[nodiscard]] net::Time now() const { return context_.thread.loop.now(); }

  MonitorContext& context_;
  const pool::ServerId id_;
  conf::Backend backend_;
  Role role_;
  bool is_trusted_from_start_ = true;
  bool is_drained_by_operator_ = false;
  bool is_drained_by_file_ = false;

  base::Alive alive_;
  std::shared_ptr<pool::Server> server_;
  ControlConnection connection_;
  Prober prober_;
  Examiner examiner_;
  PeerDetector peer_detector_;
  CatchUp catch_up_;

  ServerReport reported_;
  bool has_news_ = true;
  Opinion last_opinion_ = Opinion::none;
  net::Time next_poll_;
  base::TaskGroup tasks_;
};

using Monitors = std::vector<std::shared_ptr<Monitor>>;

}  // namespace ketamux::control
