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
  Examiner(ControlConnection& connection, pool::Server& server, const Role& role)
      : connection_(connection), server_(server), role_(role) {}

  // Floors with serials up to this one were laid by an earlier process.
  void resume(uint32_t last_serial);

  // For a new connection, after the reply to `version`.
  base::Task<> greet(std::string version);
  // With each probe. It keeps the floors up to date.
  base::Task<> examine();
  // The connection has ended.
  void forget_greeting() { is_greeted_ = holds_board_ = false; }
  // Its own figures. Nothing if it gives none.
  base::Task<std::optional<stats::ServerFigures>> read_figures();
  // A floor under all that the server holds now. Nothing if the connection failed.
  base::Task<std::optional<freshness::Floor>> read_floor();
  uint32_t next_serial() { return ++last_serial_; }
  [[nodiscard]] uint32_t last_serial() const { return last_serial_; }
  void note_board(bool exists, bool is_refused) {
    holds_board_ = exists;
    abilities_->refuses_board = is_refused;
  }

  [[nodiscard]] bool has_board() const { return !abilities_ || abilities_->can_keep_board(); }
  [[nodiscard]] bool is_greeted() const { return is_greeted_; }
  [[nodiscard]] bool wants_greeting() const;
  [[nodiscard]] protocol::ServerProcess process() const { return process_; }
  [[nodiscard]] uint64_t restarts() const { return restarts_; }
  // Nothing before the first greeting.
  [[nodiscard]] const std::optional<Abilities>& abilities() const { return abilities_; }
  [[nodiscard]] const freshness::FloorNews& floor_news() const { return news_; }
  [[nodiscard]] base::MemoryPool& memory() const { return connection_.thread().memory; }

 private:
  void look_for_other_processes(bool is_new_connection);
  base::Task<bool> may_skip_reading();
  base::Task<std::optional<freshness::Floor>> read_counter(freshness::Floor floor, freshness::MoverTally before);

  ControlConnection& connection_;
  pool::Server& server_;
  const Role& role_;
  bool is_greeted_ = false;  // on the present connection
  bool is_new_connection_ = false;
  bool holds_board_ = false;
  uint64_t restarts_ = 0;
  std::optional<Abilities> abilities_;
  protocol::ServerProcess process_;  // that was greeted last
  protocol::ServerProcess process_before_;
  bool has_seen_other_process_ = false;  // at the last probe
  int failed_greetings_ = 0;
  int skipped_readings_ = 0;
  uint64_t replies_ = 0;  // to clients, at the last probe
  net::Time next_stats_;  // after two such failures in a row
  uint32_t last_serial_ = 0;
  uint32_t resumed_after_ = 0;  // readings up to this serial began too early to say anything of the floors
  freshness::FloorNews news_;
};

}  // namespace ketamux::control
