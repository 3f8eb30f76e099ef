// What is known of a pool at one moment, as plain values. Its next view follows from this and the last view alone.
#pragma once

#include <map>

#include "proxy/control/health/abilities.h"
#include "proxy/pool/view/view.h"

namespace ketamux::control {

using pool::State;

struct ServerReport {
  bool operator==(const ServerReport&) const = default;

  conf::Address address;
  std::string host_name;
  State state = State::up;
  bool is_fit = true;         // up, or drained and otherwise fit to be
  bool has_moved = false;     // its name leads elsewhere now, so its endpoint may soon be someone else's
  bool is_not_found = false;  // a board has told of it, and it has long been silent at that address
  std::optional<net::Endpoint> endpoint;
  std::optional<Abilities> abilities;
  protocol::ServerProcess process;  // that was greeted last
  pool::Identity identity = 0;
  uint64_t last_loss = 0;
};

// How far the copier has got with what the last view asks of it.
enum class Copying : uint8_t { off, working, done, given_up };

struct PoolReport {
  // Which members are to be on the ring.
  [[nodiscard]] ring::LiveSet live() const {
    const auto state_of = [this](size_t member) { return servers.at(members[member]).state; };
    const ring::LiveSet regular = layout->full();
    bool has_spare = false;
    for (size_t i = 0; i < members.size(); ++i) has_spare = has_spare || (!regular[i] && state_of(i) == State::up);
    ring::LiveSet live;
    for (size_t i = 0; i < members.size(); ++i)
      live.push_back(regular[i] &&
                     (keeps_failed_members && !has_spare ? state_of(i) != State::drained : state_of(i) == State::up));
    if (live == regular) return live;
    for (size_t i = 0; i < members.size(); ++i) live[i] = state_of(i) == State::up || live[i];
    return live;
  }

  pool::Time now;
  std::string pool_name;
  pool::LayoutPtr layout;
  std::shared_ptr<const pool::RoutedKeys> keys;
  std::vector<pool::ServerId> members;             // in the layout's order
  std::map<pool::ServerId, ServerReport> servers;  // those, and all of the last view
  bool keeps_failed_members = false;
  std::chrono::milliseconds warm_up{};
  bool is_serving = false;   // clients may hold tokens of the last view
  bool may_warm_up = false;  // the servers may hold items by the last view
  // When a proxy with another file last relied on the warm-ups, a server in service was behind, or one failed that the
  // copier may yet need. None ends sooner than its length after that.
  pool::Time relied_on_at = pool::Time::min();
  // Such a proxy may have bypassed the followers, whose floors then hide what was copied.
  bool has_met_other_file = false;
  Copying copying = Copying::off;
  std::set<pool::Identity> failed_givers;
  // Neither up nor drained by this proxy's last view. Another proxy's ring, which may take its place, does not tell.
  std::set<pool::ServerId> were_out;
  // The pool has missed writes to keys that it cannot name, so all that it holds is to count as absent.
  bool distrusts_all = false;
};

}  // namespace ketamux::control
