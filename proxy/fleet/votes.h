// What the members' reports add up to. Every majority is one of all who have a registration, so that a few cannot
// decide for those who are silent.
#pragma once

#include "proxy/fleet/roster.h"

namespace ketamux::fleet {

struct Verdict {
  bool operator==(const Verdict&) const = default;

  pool::State state = pool::State::up;
  bool is_fit = true;
  std::string moved_to;  // an endpoint, or empty
};

class Votes {
 public:
  // A return waits for at most `patience` for the last members to catch up, and a layout for as long for the last to
  // ask for it.
  explicit Votes(net::Duration patience) : patience_(patience) {}

  // All must have adopted the view. `suspects` have missed writes of members that are gone. Tells whether a verdict has
  // changed.
  bool count(const Roster& roster, const pool::View& view, const Servers& suspects, net::Time now);
  // Null for a server that was not in the view.
  [[nodiscard]] const Verdict* verdict_on(pool::ServerId server) const;
  // The hash of the layout that the fleet is to have, if the members have made up their minds.
  std::optional<uint64_t> chosen_layout(const Roster& roster, net::Time now);

 private:
  struct Tally {
    size_t down = 0;
    size_t recovering = 0;
    size_t unprobed = 0;
    std::map<std::string, size_t> moved_to;
  };
  struct Case {
    Verdict verdict;
    bool is_suspect = false;
    std::optional<net::Time> fit_for_most_since;
  };

  static std::map<pool::ServerId, Tally> tally(const Roster& roster);
  static std::string new_endpoint(const Tally& tally, size_t registrations);
  pool::State health_of(Case& each, const Tally& tally, bool is_up, size_t registrations, net::Time now) const;

  net::Duration patience_;
  std::map<pool::ServerId, Case> cases_;
  std::optional<uint64_t> leading_layout_;
  net::Time leading_since_;
};

}  // namespace ketamux::fleet
