// The control thread's side of one server. It has it probed (prober.h), examined (examiner.h) and caught up
// (catch_up.h), has its board visited (board_visitor.h), and sums up what those find as the server's state and its
// report for the next view.
#pragma once

#include "proxy/control/health/board_visitor.h"
#include "proxy/control/health/catch_up.h"
#include "proxy/control/views/report.h"

namespace ketamux::control {

class Monitor final : private pool::Server::Watcher,
                      private Prober::Listener,
                      public std::enable_shared_from_this<Monitor> {
 public:
  // `endpoints` are where the backend's name is known to lead, if it is.
  Monitor(MonitorContext& context, pool::ServerId id, const conf::Config& config, const conf::Pool& pool,
          const conf::Backend& backend, std::vector<net::Endpoint> endpoints = {});
  ~Monitor();
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  void start();
  // Takes the endpoint that others have chosen.
  void pin(const net::Endpoint& endpoint) { prober_.pin(endpoint); }
  // Goes on from the view of an earlier process.
  void resume(const pool::ServerView& view);
  // The address stays the same.
  void reconfigure(const conf::Config& config, const conf::Pool& pool, const conf::Backend& backend);
  // It has missed writes unnoticed. What it holds when it next comes into a view is to count as absent.
  void distrust() { is_distrusted_ = true; }
  bool take_distrust() { return std::exchange(is_distrusted_, false); }
  // Other proxies, or an earlier process, have it out of service.
  void begin_down();
  // Takes what the next view needs of its entry in that view's config, before reconfigure() brings the rest.
  void follow_entry(const conf::Backend& backend);

  // Whether the next view would differ for its sake. take_report() makes it false.
  [[nodiscard]] bool has_news() const { return has_news_; }
  ServerReport take_report();
  // A view with the server is about to be published.
  void on_publishing(uint64_t view_number, const pool::ServerView& view, Role role,
                     std::shared_ptr<pool::PoolState> pool);

  // Brings the server's own figures up to date.
  base::Task<> poll_figures();

  CatchUp& catch_up() { return catch_up_; }
  BoardVisitor& board() { return board_; }
  [[nodiscard]] const BoardVisitor& board() const { return board_; }
  Prober& prober() { return prober_; }
  ControlConnection& connection() { return connection_; }
  Poster& poster() { return *poster_; }

  [[nodiscard]] pool::Identity identity() const;
  [[nodiscard]] bool is_fit() const { return health().is_up() && catch_up_.is_caught_up(); }
  [[nodiscard]] const Role& role() const { return role_; }
  [[nodiscard]] pool::ServerId id() const { return id_; }
  // By this process alone, and without the drains of operators.
  [[nodiscard]] State state() const;
  // It is ready to serve, or is known not to be. A start or a reload waits a moment for that.
  [[nodiscard]] bool is_decided() const;
  [[nodiscard]] bool is_named() const { return prober_.name().is_name(); }
  // Its name no longer leads to its endpoint.
  [[nodiscard]] bool has_moved() const { return endpoint() && prober_.name().rules_out(*endpoint()); }
  [[nodiscard]] bool was_in_a_view() const { return role_.is_in_view; }
  [[nodiscard]] const conf::Backend& backend() const { return backend_; }
  [[nodiscard]] const std::optional<net::Endpoint>& endpoint() const { return prober_.endpoint(); }
  [[nodiscard]] const std::vector<net::Endpoint>& name_leads_to() const { return prober_.name().endpoints(); }
  [[nodiscard]] const Health& health() const { return prober_.health(); }
  [[nodiscard]] const std::optional<Abilities>& abilities() const { return examiner_.abilities(); }
  [[nodiscard]] const std::string& last_error() const { return prober_.last_error(); }
  [[nodiscard]] std::time_t last_error_time() const { return prober_.last_error_time(); }
  [[nodiscard]] protocol::ServerProcess process() const { return examiner_.process(); }
  [[nodiscard]] uint64_t restarts() const { return examiner_.restarts(); }
  [[nodiscard]] const std::shared_ptr<pool::Server>& server() const { return server_; }
  [[nodiscard]] base::MemoryPool& memory() const { return context_.thread.memory; }

 private:
  void on_fault(const Fault& fault) override;
  void on_journal_work() override;
  void on_holding_up(Failure failure) override;
  void on_connected() override;
  [[nodiscard]] bool reads_board() const override { return !examiner_.wants_greeting() && examiner_.has_board(); }
  base::Task<std::optional<Failure>> examine(std::optional<std::string> version, bool is_due) override;
  void on_probed(bool is_answered, net::Duration sent) override;
  net::Duration pause() override;
  void on_lookup() override { changed(); }

  void changed();
  [[nodiscard]] ServerReport report() const;
  [[nodiscard]] net::Time now() const { return context_.thread.loop.now(); }

  MonitorContext& context_;
  const pool::ServerId id_;
  const net::Time made_at_ = now();
  conf::Backend backend_;
  Role role_;
  std::optional<pool::Identity> resumed_identity_;  // so that a drain holds until its name has been looked up again
  bool is_distrusted_ = false;
  bool is_drained_by_file_ = false;

  base::Alive alive_;
  std::shared_ptr<Poster> poster_;
  std::shared_ptr<pool::Server> server_;
  ControlConnection connection_;
  Prober prober_;
  Examiner examiner_;
  BoardVisitor board_;
  CatchUp catch_up_;

  ServerReport reported_;
  bool has_news_ = true;
  bool was_decided_ = false;
  net::Time next_poll_;
  base::TaskGroup tasks_;
};

using Monitors = std::vector<std::shared_ptr<Monitor>>;

}  // namespace ketamux::control
