#include "proxy/fleet/roster_keeper.h"

#include <algorithm>

#include "proxy/fleet/crossing.h"
#include "proxy/protocol/placeholder.h"

namespace ketamux::fleet {
namespace {

// etcd takes 128 of each in a transaction.
constexpr size_t kMostChanges = 100;

// The longest that a sound member takes to adopt a view: see ViewKeeper.
net::Duration longest_adoption(const conf::Config& config) {
  const auto slowest = std::ranges::max_element(config.pools, {}, &conf::Pool::timeout);
  return 2 * slowest->timeout + std::chrono::seconds(protocol::kPlaceholderSeconds + 1);
}

}  // namespace

RosterKeeper::RosterKeeper(Term& term)
    : term_(term),
      context_(term.context),
      marks_(context_),
      since_(context_.loop().now()),
      next_marking_(context_.loop()),
      has_news_(context_.loop(), context_.news()) {}

void RosterKeeper::start() {
  tasks_.start(keep_marks());
  tasks_.start(keep_roster());
}

// Again and again, since a flush_all or a restart removes them.
base::Task<> RosterKeeper::keep_marks() {
  for (;;) {
    next_marking_.set(context_.tick());
    const uint64_t generation = term_.generation();
    const Marks::Raised raised = co_await marks_.raise_to(generation);
    if (raised.is_enough) marked_generation_ = generation;
    highest_mark_ = raised.highest;
    has_news_.raise();
    if (term_.generation() == generation) co_await next_marking_.wait();
  }
}

base::Task<> RosterKeeper::keep_roster() {
  for (;;) {
    co_await has_news_.wait();
    has_news_.lower();
    if (marked_generation_ != term_.generation() &&
        std::exchange(hurried_generation_, term_.generation()) != term_.generation())
      next_marking_.raise();
    co_await revoke_leases();
    look_at_members();
    Transaction transaction = term_.begin_transaction();
    expel(transaction);
    remove_registrations(transaction);
    remove_unused(transaction);
    // The store has lost its keys since those marks were made.
    if (transaction.changes.empty() && highest_mark_ > term_.generation())
      term_.change_generation(transaction, highest_mark_);
    if (transaction.changes.empty()) continue;
    has_news_.lower();
    const Store::Committed committed = co_await context_.store.commit(transaction);
    if (committed.outcome != Store::Outcome::done) co_await sleep_for(context_, context_.tick() / 4);
  }
}

base::Task<> RosterKeeper::revoke_leases() {
  std::map<SessionId, LeaseId> leases;
  for (const auto& [session, member] : term_.roster.members) {
    if (member.registration.standing == Standing::expelled && !watches_[session].is_revoked)
      leases[session] = member.registration.lease;
  }
  for (const auto& [session, lease] : leases) {
    Store::Outcome outcome = Store::Outcome::done;
    if (lease != 0) outcome = co_await context_.store.revoke(lease);
    if (outcome == Store::Outcome::unknown) break;
    watches_[session].is_revoked = true;
  }
}

void RosterKeeper::look_at_members() {
  const net::Time now = context_.loop().now();
  const bool is_new_view = std::exchange(watched_view_, term_.view_watcher.number()) != term_.view_watcher.number();
  std::erase_if(watches_, [this](const auto& entry) { return !term_.roster.members.contains(entry.first); });
  for (const auto& [session, member] : term_.roster.members) {
    Watch& watch = watches_[session];
    if (is_new_view || (member.report && member.report->view == watched_view_)) watch.behind_since.reset();
    if (!watch.behind_since && (!member.report || member.report->view != watched_view_)) watch.behind_since = now;
    if (watch.is_revoked && !watch.fenced_at && marked_generation_ >= member.registration.generation)
      watch.fenced_at = now;
  }
}

void RosterKeeper::expel(Transaction& transaction) {
  const auto& members = term_.roster.members;
  const auto present = std::ranges::count_if(members, [](const auto& entry) { return entry.second.is_present(); });
  // Where it is the store that most cannot reach, they may as well go on serving while the ring needs no change.
  if (2 * static_cast<size_t>(present) <= members.size() && !is_a_change_wanted()) return;
  for (const auto& [session, member] : members) {
    if (transaction.changes.size() >= kMostChanges || !is_to_be_expelled(session, member)) continue;
    Registration registration = member.registration;
    registration.standing = Standing::expelled;
    registration.generation = term_.generation() + 1;
    transaction.unless_changed[context_.keys.registration(session)] = member.registration_revision;
    transaction.changes[context_.keys.registration(session)] = {write_registration(registration)};
    term_.change_generation(transaction, registration.generation);
  }
}

// After an outage of the store, the others get a lease's time to come back.
bool RosterKeeper::is_to_be_expelled(SessionId session, const Roster::Listed& member) const {
  const net::Time now = context_.loop().now();
  const std::optional<net::Time> behind_since = watches_.at(session).behind_since;
  if (member.registration.standing != Standing::member || !behind_since) return false;
  if (!member.report) return now - since_ >= context_.settings.lease;
  return now - *behind_since >= context_.settings.lease + longest_adoption(context_.pools.config());
}

bool RosterKeeper::is_a_change_wanted() const {
  const pool::View& view = context_.pools.view();
  const Servers serving = in_service(view);
  const auto has_restarted = [this](const auto& entry) {
    return context_.pools.monitor(entry.first)->process().is_other_than(entry.second.process);
  };
  const auto is_at_rest = [&](const auto& pool) {
    return pool->warm_ups.empty() && std::ranges::none_of(pool->servers, has_restarted);
  };
  const auto is_content = [&](const auto& entry) {
    const std::optional<Report>& report = entry.second.report;
    return !report || (report->layout == term_.view_watcher.layout() && report->moved.empty() &&
                       std::ranges::none_of(report->down, [&](pool::ServerId id) { return serving.contains(id); }) &&
                       std::ranges::includes(report->down, out_of_service(view)));
  };
  return view.bridge_to || !term_.roster.drains.empty() || !std::ranges::all_of(view.pools, is_at_rest) ||
         !std::ranges::all_of(term_.roster.members, is_content);
}

// The journals of a member that was expelled are lost, for every server that was out.
void RosterKeeper::remove_registrations(Transaction& transaction) {
  // Only the newest view tells which those are.
  if (term_.view_watcher.published_revision() != term_.agreed[context_.keys.view].revision) return;
  Servers lost;
  for (const auto& [session, member] : term_.roster.members) {
    const std::optional<net::Time> fenced_at = watches_.at(session).fenced_at;
    const bool is_fenced =
        fenced_at && context_.loop().now() - *fenced_at >=
                         std::max<net::Duration>(member.registration.lease_length, context_.settings.lease);
    if (transaction.changes.size() >= kMostChanges || (member.registration.standing != Standing::gone && !is_fenced))
      continue;
    lost.merge(is_fenced ? out_of_service(context_.pools.view()) : Servers(member.registration.owed));
    transaction.unless_changed[context_.keys.view] = term_.view_watcher.published_revision();
    transaction.changes[context_.keys.registration(session)] = {};
    transaction.changes[context_.keys.report(session)] = {};
  }
  if (lost.empty()) return;
  lost.merge(term_.suspects());
  term_.change_suspects(transaction, lost);
}

void RosterKeeper::remove_unused(Transaction& transaction) {
  const auto remove = [&](const std::string& key) {
    if (transaction.changes.size() >= kMostChanges) return;
    transaction.unless_changed[key] = term_.said[key].revision;
    transaction.changes[key] = {};
  };
  std::set<uint64_t> unasked = term_.roster.layouts;
  for (const auto& entry : term_.roster.members) {
    if (entry.second.report) unasked.erase(entry.second.report->layout);
  }
  for (const uint64_t hash : unasked) remove(context_.keys.layout(hash));
  if (!term_.roster.is_adopted_by_all(term_.view_watcher.number()) || context_.pools.view().bridge_to) return;
  for (const auto& [key, drain] : term_.roster.drains) {
    const control::PoolControl* const pool = context_.pools.find(drain.pool);
    if (pool == nullptr || pool->servers().find(drain.backend) == nullptr) remove(key);
  }
}

}  // namespace ketamux::fleet
