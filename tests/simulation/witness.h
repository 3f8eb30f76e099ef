// Watches the servers, the paths and the proxies' views, and enters each trouble in the histories of the keys that it
// touches. It also finds out until when each failed write can take effect.
#pragma once

#include "tests/simulation/ledger.h"
#include "tests/simulation/routing.h"

namespace ketamux::simulation {

class Stage;

class Witness {
 public:
  explicit Witness(Stage& stage);

  // For the machines.
  void note_view(size_t machine, const pool::View& view);
  void note_end_of_process(size_t machine, bool is_crash, bool keeps_journals);

  // For the servers.
  void note_stored(size_t server, std::string_view key, std::string_view body);
  void note_eviction(size_t server, std::string_view key);
  void note_renumbering(size_t server, std::string_view key);
  void note_restart(size_t server);

  // In the first machine's view.
  [[nodiscard]] size_t primary_of(const Key& key) const { return watched_[key.number].places[0][0].server; }
  // Fails the run if the copies of a key differ. For when all is at rest.
  void check_copies();
  // Brings the histories up to now.
  void look();

 private:
  enum Condition : uint8_t {
    failing,
    follower_failing,
    home_is_back,
    behind,
    unreliable,
    unplaced,
    moving,
    disputed,
    kConditions
  };

  struct Place : KeyPlace {
    [[nodiscard]] Place carried_to(const KeyPlace& next) const {
      return {next, since, is_filled, has_restarted && process == next.process};
    }

    Time since = kNever;         // when all proxies had it, or when it last had trouble
    bool is_filled = false;      // it must have the key's item, if there is one
    bool has_restarted = false;  // and the view does not tell yet
  };
  struct Watched {
    Key& key;
    std::vector<std::vector<Place>> places;  // by machine
    ServerSet servers;                       // those of all machines, since the views were last settled
    ServerSet primaries;                     // among those
    ServerSet earlier_primaries;
    Time primary_lost_at;                  // when a primary last lost the item, or may have
    std::array<Time, kServers> left_at{};  // when each was last among them
    ServerSet floored;
    ServerSet floored_without_cas;
    ServerSet returned_homes;     // that follow a stand-in
    std::bitset<64> disputed_by;  // machines
    bool is_unplaced = false;
    bool is_agreed = true;
    bool is_changing = true;                                // since the views were last settled
    std::array<std::optional<size_t>, kConditions> open{};  // of its troubles
  };
  // A write that failed, or may have.
  struct Loose {
    Operation* write;
    ServerSet servers;  // to which it may have been sent
    Time quiet_since;
    Time let_go_at = kNever;  // its client
    bool may_remove = true;
    bool is_orphan = false;
  };

  void keep_looking();
  void look_at(Watched& watched);
  // True when it is settled.
  bool look_at(Loose& loose);
  void route(Watched& watched, size_t machine);
  void sum_up_places(Watched& watched) const;
  void note_flush();
  void note_new_primary(Watched& watched, const Place& before, const std::vector<Place>& after);
  void end_change(Watched& watched);
  void note_end(Operation& operation);
  void note_fills(const Operation& operation);
  void hold_open(Watched& watched, Condition condition, bool holds, Trouble trouble);
  void add_for_keys_of(const Operation& write, const Trouble& trouble);
  void check_copies(const Watched& watched) const;
  [[nodiscard]] unsigned loss_if_allowed() const;
  [[nodiscard]] bool may_lead(const Watched& watched, size_t server) const;
  void note_mishap(Watched& watched, size_t server, const Trouble& trouble);
  void unfill(Watched& watched, ServerSet servers);
  [[nodiscard]] bool may_still_run(Loose& loose) const;

  Stage& stage_;
  World& world_;
  std::vector<std::shared_ptr<const pool::View>> views_;  // by machine
  size_t last_ended_ = 0;                                 // the machine
  std::deque<Watched> watched_;                           // by the key's number
  std::vector<Loose> loose_;
  Time last_look_;
  Time last_unsteady_{};       // a thread was paused, or a view not taken up by all
  Time last_without_lease_{};  // what was under way then has failed at once
  std::array<Time, kServers> distrusted_until_{};
  ServerSet failing_;
  ServerSet behind_;  // a proxy has yet to delete something there
  ServerSet renumbering_;
  ServerSet ever_used_;  // a flush waits for each
  bool is_steady_ = false;
  bool has_lone_proxy_ = true;  // it may promote a follower for single keys
  bool was_quiet_ = false;
};

}  // namespace ketamux::simulation
