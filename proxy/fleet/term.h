// What the parts of a leader share: its right to write, and its copy of what the members have said.
#pragma once

#include "proxy/fleet/roster.h"
#include "proxy/fleet/view_watcher.h"

namespace ketamux::fleet {

struct Term {
  Term(Context& of_member, const StoreCache& agreed_keys, ViewWatcher& own_view_watcher, SessionId own_session)
      : context(of_member),
        agreed(agreed_keys),
        view_watcher(own_view_watcher),
        session(own_session),
        elected_at(agreed[context.keys.leader].revision),
        said(context, context.keys.said, [this](const std::string& key) {
          roster.take(context.keys, key, said[key]);
          context.news().raise();
        }) {}

  // The store refuses it once another member leads.
  [[nodiscard]] Transaction begin_transaction() const { return {{{context.keys.leader, elected_at}}}; }
  // The servers that must return under a floor over all, because a member's journal for them was lost.
  [[nodiscard]] Servers suspects() const { return read_suspects(said[context.keys.suspects]).value_or(Servers()); }
  void change_suspects(Transaction& transaction, const Servers& servers) const {
    transaction.unless_changed[context.keys.suspects] = said[context.keys.suspects].revision;
    transaction.changes[context.keys.suspects] = {write_suspects(servers)};
  }
  [[nodiscard]] uint64_t generation() const { return read_generation(agreed[context.keys.generation]).value_or(0); }
  void change_generation(Transaction& transaction, uint64_t next) const {
    transaction.unless_changed[context.keys.generation] = agreed[context.keys.generation].revision;
    transaction.changes[context.keys.generation] = {write_generation(next)};
  }

  Context& context;
  const StoreCache& agreed;
  ViewWatcher& view_watcher;
  const SessionId session;
  const Revision elected_at;
  Roster roster;
  StoreCache said;
};

}  // namespace ketamux::fleet
