// Asks one server about itself: what it can do, whether it has restarted, and where its CAS counter stands.
#pragma once

#include "proxy/base/task.h"
#include "proxy/control/health/abilities.h"
#include "proxy/control/health/control_connection.h"
#include "proxy/control/health/monitor_context.h"
#include "proxy/control/health/role.h"
#include "proxy/stats/server_figures.h"

namespace ketamux::control {

class Examiner {
 public:
  // It borrows them all.
  Examiner(MonitorContext& context, ControlConnection& connection, pool::Server& server, const Role& role,
           const std::optional<net::Endpoint>& endpoint)
      : context_(context), connection_(connection), server_(server), role_(role), endpoint_(endpoint) {}

  // Goes on from the floors that another process has laid, and forgets all news of earlier ones.
  void resume(uint32_t last_serial);

  // After each reply to `version`. It greets a new connection, and keeps the floors up to date.
  base::Task<> examine(std::string version);
  // The connection has ended.
  void forget_greeting() { is_greeted_ = false; }
  // Its own figures. Nothing if it gives none.
  base::Task<std::optional<stats::ServerFigures>> read_figures();
  // A floor under all that the server holds now. Nothing if the connection failed. With an `occasion`, it may be
  // the floor that another proxy has laid for that.
  base::Task<std::optional<freshness::Floor>> read_floor(std::optional<Occasion> occasion) {
    return occasion && !context_.is_in_fleet ? read_shared_floor(*occasion) : read_own_floor();
  }
  // The same without asking. A later reading fills in its CAS.
  freshness::Floor unknown_floor() {
    return {.serial = ++last_serial_, .notes_keys = true, .cas = freshness::Floor::kUnknown};
  }

  [[nodiscard]] bool is_greeted() const { return is_greeted_; }
  [[nodiscard]] protocol::ServerProcess process() const { return process_; }
  [[nodiscard]] uint64_t restarts() const { return restarts_; }
  // Nothing before the first greeting.
  [[nodiscard]] const std::optional<Abilities>& abilities() const { return abilities_; }
  [[nodiscard]] const freshness::FloorNews& floor_news() const { return news_; }
  [[nodiscard]] base::MemoryPool& memory() const { return connection_.thread().memory; }

 private:
  base::Task<> greet(std::string version);
  void look_for_other_processes(bool is_new_connection);
  base::Task<std::optional<freshness::Floor>> read_own_floor();
  base::Task<std::optional<freshness::Floor>> read_shared_floor(Occasion occasion);
  base::Task<std::optional<freshness::Floor>> read_counter(freshness::Floor floor, freshness::MoverTally before);

  MonitorContext& context_;
  ControlConnection& connection_;
  pool::Server& server_;
  const Role& role_;
  const std::optional<net::Endpoint>& endpoint_;
  bool is_greeted_ = false;  // on the present connection
  uint64_t restarts_ = 0;
  std::optional<Abilities> abilities_;
  protocol::ServerProcess process_;  // that was greeted last
  protocol::ServerProcess process_before_;
  bool has_seen_other_process_ = false;  // at the last probe
  int failed_greetings_ = 0;
  net::Time next_stats_;  // after two such failures in a row
  uint32_t last_serial_ = 0;
  uint32_t resumed_after_ = 0;  // readings up to this serial began too early to say anything of the floors
  freshness::FloorNews news_;
};

}  // namespace ketamux::control
