// Holds one client to its user's `access`: what it may ask for, and how fast. A client that is not subject to `access`
// has none. It is asked before a command becomes requests, so that a refused one has no effect at all.
#pragma once

#include "proxy/filters/listener.h"
#include "proxy/stats/accounts.h"

namespace ketamux::filters {

class UserGate {
 public:
  // It counts as one of the account's clients. Make it anew for each config. `tenant` is null if the user is not
  // listed.
  UserGate(const conf::Tenant* tenant, std::shared_ptr<stats::Account> account, const Listener& listener,
           size_t worker);
  ~UserGate() { leave(); }
  UserGate(const UserGate&) = delete;
  UserGate& operator=(const UserGate&) = delete;

  // True if the user has too many clients. Then this one counts no more, and is to be closed.
  bool is_one_too_many();

  // The error for a command, or nothing. Its keys are as the client wrote them.
  [[nodiscard]] std::string_view refusal(const protocol::Command& command) const;
  // True only if refusal() would give nothing for a command that has this one key and needs these rights. It is
  // quicker.
  [[nodiscard]] bool plainly_admits(std::string_view key, unsigned rights) const {
    return (plain_rights_ & rights) == rights && conf::has_prefix(key, tenant_.prefixes);
  }
  // For a key of a command that was admitted under what may be an earlier config. It counts a refusal.
  std::string_view later_refusal(std::string_view written, bool writes);
  [[nodiscard]] bool may_write() const { return (tenant_.rights & conf::Tenant::write) != 0; }
  static unsigned rights_for(const protocol::Command& command);
  [[nodiscard]] bool has_pool(std::string_view name) const { return tenant_.has_pool(name); }
  [[nodiscard]] bool may_list(std::string_view pool, std::string_view stored_key) const;

  // Counts one key. False if it must wait until may_go_on_at().
  bool take_turn(net::Time now) {
    if (turns_left_ == 0 && !take_more_turns(now)) return false;
    --turns_left_;
    return true;
  }
  // Pays for the turns that were taken. Call it before the thread turns to another client.
  void pay(net::Time now);
  [[nodiscard]] net::Time may_go_on_at() const { return may_go_on_at_; }
  // Meanwhile no key waits.
  void set_hurried(bool is_hurried) { is_hurried_ = is_hurried; }

  void count(stats::User counter, uint64_t amount = 1) { counters_.add(counter, amount); }

 private:
  [[nodiscard]] std::string_view refusal_of_key(std::string_view written, bool writes) const;
  [[nodiscard]] bool has_key(std::string_view stored) const;
  bool take_more_turns(net::Time now);
  void leave();

  const conf::Tenant& tenant_;
  std::shared_ptr<stats::Account> account_;
  stats::Counters<stats::User>& counters_;
  const Listener& listener_;
  unsigned plain_rights_ = 0;  // none if a key needs a closer look
  uint32_t turns_left_ = 0;
  uint32_t turns_ = 0;
  net::Time may_go_on_at_;
  bool is_hurried_ = false;
  bool is_counted_ = true;
};

}  // namespace ketamux::filters
