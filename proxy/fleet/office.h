// What the parts of a leader share: its right to write, and its copy of what the members have said.
#pragma once

#include "proxy/fleet/follower.h"
#include "proxy/fleet/roster.h"

namespace ketamux::fleet {

struct Office {
  Office(Context& of_member, const Mirror& agreed_keys, Follower& own_follower, SessionId own_session)
      : context(of_member),
        agreed(agreed_keys),
        follower(own_follower),
        session(own_session),
        term(agreed[context.keys.leader].revision),
        said(context, context.keys.said, [this](const std::string& key) {
          roster.take(context.keys, key, said[key]);
          context.news().raise();
        }) {}

  // The store refuses it once another member leads.
  [[nodiscard]] Transaction begin_transaction() const { return {{{context.keys.leader, term}}}; }
  // The servers that must return under a floor over all, because a member's journal for them was lost.
  [[nodiscard]] Servers suspects() const { return read_suspects(said[context.keys.suspects]).value_or(Servers()); }
  void change_suspects(Transaction& transaction, const Servers& servers) const {
    transaction.unless_changed[context.keys.suspects] = said[context.keys.suspects].revision;
    transaction.changes[context.keys.suspects] = {write_suspects(servers)};
  }
  [[nodiscard]] uint64_t era() const { return read_era(agreed[context.keys.era]).value_or(0); }
  void change_era(Transaction& transaction, uint64_t next) const {
    transaction.unless_changed[context.keys.era] = agreed[context.keys.era].revision;
    transaction.changes[context.keys.era] = {write_era(next)};
  }

  Context& context;
  const Mirror& agreed;
  Follower& follower;
  const SessionId session;
  const Revision term;
  Roster roster;
  Mirror said;
};

}  // namespace ketamux::fleet
