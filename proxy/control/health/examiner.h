// Asks one server about itself: what it can do, whether it has restarted, and where its CAS counter stands.
#pragma once

#include "proxy/base/task.h"
#include "proxy/control/health/abilities.h"
#include "proxy/control/health/control_connection.h"
#include "proxy/control/health/floor_notes.h"
#include "proxy/freshness/floor.h"
#include "proxy/freshness/renumberings.h"
#include "proxy/stats/server_figures.h"

namespace ketamux::control {

class Examiner {
 public:
  // How a floor is to be shared with other proxies.
  struct Sharing {
    Occasion occasion;
    uint64_t id;         // see UsedNotes
    uint64_t least_cas;  // of a note that can be taken: no floor may be lower than an earlier one
    UsedNotes* used;
  };

  // While `expects_late_write` says so, the counter is not read, and new floors stay unknown: a late append or incr
  // would lift a leftover above the reading, and only the proxy that sent it knows its key.
  Examiner(ControlConnection& connection, freshness::Renumberings& renumberings,
           std::function<bool()> expects_late_write)
      : connection_(connection), renumberings_(renumberings), expects_late_write_(std::move(expects_late_write)) {}

  // Goes on from the floors that another process has laid, and forgets all news of earlier ones.
  void resume(uint32_t last_serial, const std::vector<freshness::Floor>& floors);

  // For each new connection, with its reply to `version`. Tells whether the server has restarted since the last.
  base::Task<bool> greet(std::string version);
  // Its own figures. Nothing if it gives none.
  base::Task<std::optional<stats::ServerFigures>> read_figures();
  // A floor under all that the server holds now. Nothing if the connection failed.
  base::Task<std::optional<freshness::Floor>> read_floor();
  // The same, or the floor that another proxy has laid for the same change.
  base::Task<std::optional<freshness::Floor>> read_shared_floor(Sharing sharing);
  // The same without asking. A later reading fills in its CAS.
  freshness::Floor unknown_floor() {
    return {.serial = ++last_serial_, .notes_keys = true, .cas = freshness::Floor::kUnknown};
  }

  // Nothing before the first greeting.
  [[nodiscard]] const std::optional<Abilities>& abilities() const { return abilities_; }
  [[nodiscard]] const freshness::FloorNews& floor_news() const { return news_; }
  [[nodiscard]] base::MemoryPool& memory() const { return connection_.thread().memory; }

 private:
  base::Task<std::optional<freshness::Floor>> read_counter(freshness::Floor floor, freshness::MoverTally before);

  ControlConnection& connection_;
  freshness::Renumberings& renumberings_;
  std::function<bool()> expects_late_write_;
  std::optional<Abilities> abilities_;
  protocol::ServerProcess process_;  // that was greeted last
  int failed_greetings_ = 0;
  net::Time next_stats_;  // after two such failures in a row
  uint32_t last_serial_ = 0;
  uint32_t resumed_after_ = 0;  // readings up to this serial began too early to say anything of the floors
  freshness::FloorNews news_;
};

}  // namespace ketamux::control
