#include "proxy/pool/write.h"

#include <algorithm>

#include "proxy/pool/inspection.h"
#include "proxy/pool/intent.h"
#include "proxy/pool/key_lock.h"
#include "proxy/protocol/cas.h"

namespace ketamux::pool {
namespace {

// Whether it shows that there was an item other than a placeholder which is still there.
bool has_found_item(const Call& answer) {
  using enum protocol::Code;
  const protocol::Code code = answer->reply.code;
  return answer->is_declined || !(answer->reply.is_miss() || code == not_stored || code == ns || code == exists ||
                                  code == ex || code == error || code == touched);
}

bool has_found_nothing(const Call& answer) {
  using enum protocol::Code;
  return answer->is_answered() &&
         (answer->reply.is_miss() || answer->reply.code == not_found || answer->reply.code == nf);
}

bool has_deleted_something(const Call& answer) { return answer->is_accepted() && !has_found_nothing(answer); }

// With no permit, the failure is this proxy's own.
void ask_to_eject(ViewKeeper& keeper, const LinkedView& view, Link& link, Failure failure) {
  if (!view.is_alone() && view.standing().permit->holds(keeper.worker().thread.loop))
    link.server().report([failure](Server::Watcher& watcher) { watcher.on_holding_up(failure); });
}

// The view that it waits for could not be adopted while the write is in flight.
base::Task<bool> confirm(ViewKeeper& keeper, const LinkedView& view, std::span<const Miss> missed,
                         std::string_view key) {
  for (const Miss& miss : missed) ask_to_eject(keeper, view, *miss.link, Failure::refused);
  return keeper.wait_until_owed(view, missed, key);
}

// Writes that have run at all of their key's places, and still await its displaced homes.
struct Unconfirmed {
  std::shared_ptr<const LinkedView> view;
  base::PooledVector<Request*> requests;
  base::PooledVector<Call> answers;
  base::PooledVector<Removal> removals;
};

// Whether it may have left the item as it was.
bool was_turned_down(const Request& write, const Call& answer) {
  using enum protocol::Code;
  const protocol::Code code = answer->reply.code;
  return !answer->has_run() || (write.effect != protocol::Effect::overwrites && answer->is_answered() &&
                                (code == exists || code == ex || code == not_stored || code == ns || code == error));
}

// If they fail, the key stays: no place has its old value, and later writes may have run meanwhile. So one that has
// left the old value must not fail, and need not.
base::Task<> answer_after_removals(ViewKeeper& keeper, Unconfirmed writes) {
  const std::string_view key = writes.requests[0]->key();
  base::PooledVector<Miss> missed(keeper.memory());
  for (const Removal& removal : writes.removals) {
    co_await removal.call.wait();
    if (!removal.call->is_accepted()) missed.push_back(Miss::record(*removal.link, key));
  }
  bool is_confirmed = true;
  if (!missed.empty()) is_confirmed = co_await confirm(keeper, *writes.view, missed, key);
  for (size_t i = 0; i < writes.requests.size(); ++i) {
    Request& request = *writes.requests[i];
    is_confirmed || was_turned_down(request, writes.answers[i])
        ? writes.answers[i].pass_to(request)
        : request.requester->on_failure(request, Failure::backend_down);
  }
}

class Write {
 public:
  Write(ViewKeeper& keeper, HashedKey key, std::span<Request* const> requests, KeptClaims& kept,
        base::TaskGroup& unconfirmed)
      : places_(keeper, key, requests.back()->arrived, requests.back()->is_bulky, requests.back()->placeholders),
        requests_(requests),
        kept_(&kept),
        unconfirmed_(&unconfirmed) {
    if (std::ranges::all_of(requests, only_vivifies) && std::ranges::none_of(places_.all(), &Place::is_filling))
      targets_.emplace();
  }
  Write(ViewKeeper& keeper, HashedKey key, std::optional<PlaceSet> targets)
      : places_(keeper, key, keeper.worker().thread.loop.now()), targets_(std::move(targets)) {}

  base::Task<bool> run();
  [[nodiscard]] const Copied& copied() const { return copied_; }
  [[nodiscard]] base::MemoryPool& memory() const { return places_.memory(); }

 private:
  enum class Outcome : uint8_t { confirmed, failed, try_again, put_off };

  // An mg with N and no T leaves an item as it is, or makes one that is marked and so is not copied.
  static bool only_vivifies(const Request* request) {
    return request->verb == protocol::Verb::mg && !flag_in(request->command(), 'T');
  }
  [[nodiscard]] bool is_copy() const { return requests_.empty(); }
  // It fills chosen followers only, and journals no absent place. A whole copy settles a failed write.
  [[nodiscard]] bool is_partial_copy() const { return is_copy() && targets_; }
  [[nodiscard]] bool overwrites() const { return !is_copy() && requests_[0]->effect == protocol::Effect::overwrites; }
  [[nodiscard]] bool is_alone() const { return places_.view().is_alone(); }
  // If not, a placeholder can appear at any time: another proxy's claim that lands late, or a lease.
  [[nodiscard]] bool has_key_to_itself() const {
    return is_alone() && places_.placeholders() != Placeholders::expected;
  }
  [[nodiscard]] bool is_target(const Place& place) const { return !targets_ || targets_->contains(place.server); }

  base::Task<const Place*> choose_primary();
  std::optional<Outcome> put_off_if_unready(const Place& primary);
  base::Task<Outcome> run_at(const Place& primary, Followers& followers);
  base::Task<std::optional<Failure>> prepare(const Place& primary);
  void claim_followers(const Place& primary, Followers& followers);
  [[nodiscard]] bool can_follow(const Place& place) const;
  void journal_absent(const Place& primary, const Followers& followers);
  base::Task<std::optional<Failure>> run_commands(const Place& primary, bool needs_item, Item& item);
  std::optional<Miss> note_sending(const Place& primary);
  void note_unanswered(freshness::Journal& journal, Failure failure);
  base::Task<> give_back_recache_token(const Place& primary, const Call& fetch);
  void clear_displaced_homes_again();
  Outcome conclude(const Place& primary, const Followers& followers, freshness::Journal::Stamp stamp);
  Outcome fail(Failure failure) {
    failure_ = failure;
    return Outcome::failed;
  }
  Outcome fail_at(const Place& primary, Failure failure);
  Outcome allow_for_restart();
  Outcome put_off(std::span<const ServerId> silent, Failure failure);
  base::Task<Outcome> confirm_misses();
  void remove_key();
  void end_all(std::optional<Failure> failure);

  KeyPlaces places_;
  std::optional<ViewKeeper::WriteInFlight> in_flight_{std::in_place, places_.keeper(), places_.key()};
  std::span<Request* const> requests_;
  KeptClaims* kept_ = nullptr;
  base::TaskGroup* unconfirmed_ = nullptr;
  std::optional<PlaceSet> targets_;  // the followers to fill, if not all
  base::PooledVector<Call> answers_{places_.memory()};
  base::PooledVector<Miss> missed_{places_.memory()};
  base::PooledVector<Removal> removals_{places_.memory()};
  PlaceSet claimed_;
  PlaceSet failed_;                          // as primaries
  ServerId returned_home_ = ServerId::none;  // if it is the primary, since its stand-in has no item
  size_t restarts_ = 0;
  bool is_retry_ = false;  // an earlier try may have left a placeholder anywhere
  Copied copied_;
  bool has_met_placeholder_ = false;
  bool clears_first_ = false;  // a delete must not report what the primary holds
  Failure failure_ = Failure::no_backend;
  std::optional<Failure> unanswered_;  // the commands may have run then, whatever a later primary says
};

base::Task<bool> Write::run() {
  if (places_.is_disputed() && !overwrites()) {
    end_all(Failure::disputed);
    co_return true;
  }
  Outcome outcome = Outcome::try_again;
  for (; outcome == Outcome::try_again; is_retry_ = true) {
    const Place* const primary = co_await choose_primary();
    if (primary == nullptr) break;
    Followers followers(places_, *primary, kept_);
    outcome = co_await run_at(*primary, followers);
    // A partial copy has changed nothing. To settle it after a failover would delete the item where it still is.
    if (outcome != Outcome::confirmed && !is_partial_copy()) followers.abandon();
  }
  if (outcome == Outcome::confirmed && !is_copy() && !missed_.empty()) outcome = co_await confirm_misses();
  const bool is_confirmed = outcome == Outcome::confirmed;
  if (!is_confirmed && kept_ != nullptr) *kept_ = KeptClaims(memory());
  if (outcome == Outcome::put_off) co_return false;
  if (!is_confirmed &&
      !std::ranges::all_of(requests_, [](const Request* each) { return fails_harmlessly(each->command()); }))
    remove_key();
  if (is_confirmed && !is_copy() && !removals_.empty()) {
    Unconfirmed writes{places_.shared_view(),
                       {requests_.begin(), requests_.end(), memory()},
                       std::move(answers_),
                       std::move(removals_)};
    unconfirmed_->start(answer_after_removals(places_.keeper(), std::move(writes)));
    co_return true;
  }
  end_all(is_confirmed ? std::nullopt : std::optional(unanswered_.value_or(failure_)));
  co_return true;
}

void Write::end_all(std::optional<Failure> failure) {
  for (size_t i = 0; i < requests_.size(); ++i) {
    Request& request = *requests_[i];
    failure ? request.requester->on_failure(request, *failure) : answers_[i].pass_to(request);
  }
}

base::Task<Write::Outcome> Write::confirm_misses() {
  in_flight_.reset();
  const bool is_owed = co_await confirm(places_.keeper(), places_.view(), missed_, places_.key());
  if (is_owed) co_return Outcome::confirmed;
  unanswered_ = Failure::backend_down;
  co_return Outcome::failed;
}

// Nothing has run, and with these servers nothing can.
Write::Outcome Write::put_off(std::span<const ServerId> silent, Failure failure) {
  bool may_end =
      !is_copy() && !unanswered_ && places_.all().size() > 1 && !places_.view().standing().is_cut_off &&
      (meaning_of(failure).blames_backend || failure == Failure::backend_down || failure == Failure::restarted);
  for (const ServerId id : silent) {
    Link& link = *places_.view().links.at(id);
    may_end = may_end && places_.view().pool->servers.at(id).is_up && !link.server().stays_in_service;
    if (may_end && meaning_of(failure).blames_backend) ask_to_eject(places_.keeper(), places_.view(), link, failure);
  }
  return may_end ? Outcome::put_off : fail(failure);
}

// A lone proxy keeps the locks and counters that have outlasted an outage at their home.
base::Task<const Place*> Write::choose_primary() {
  returned_home_ = ServerId::none;
  const Place* const primary = places_.primary(failed_);
  if (primary == nullptr || !is_alone() || places_.is_disputed() || (!is_copy() && is_set(requests_[0]->command())))
    co_return primary;
  const Place* const home = places_.returned_home(*primary);
  if (home == nullptr || failed_.contains(home->server)) co_return primary;
  withdraw_intent(places_, *primary);
  const Inspection stand_in = co_await clean(places_, *primary, true);
  if (stand_in.is_empty) returned_home_ = home->server;
  co_return stand_in.is_empty ? home : primary;
}

// Set if nothing may run at this primary before the next view.
std::optional<Write::Outcome> Write::put_off_if_unready(const Place& primary) {
  // It has lost what its followers hold, and only a new view can promote one of them.
  if (!is_alone() && !overwrites() && places_.fitness(primary) == Fitness::restarted)
    return put_off({&primary.server, 1}, Failure::restarted);
  // A follower is all that is left, and its floor has yet to be laid. That would hide what it stores now.
  if (!is_copy() && primary.floor.is_contested() && !places_.is_disputed())
    return unanswered_ ? Outcome::failed : Outcome::put_off;
  return std::nullopt;
}

base::Task<Write::Outcome> Write::run_at(const Place& primary, Followers& followers) {
  if (const auto outcome = put_off_if_unready(primary)) co_return *outcome;
  claim_followers(primary, followers);
  std::optional<Failure> failure = co_await prepare(primary);
  co_await followers.await_claims();
  if (failure) co_return fail_at(primary, *failure);
  if (followers.failure() == Failure::restarted) co_return allow_for_restart();
  if (followers.failure() && !is_alone()) co_return put_off(followers.failed(), *followers.failure());

  if (!is_partial_copy()) {
    journal_absent(primary, followers);
    if (removals_.empty()) places_.clear_other_homes(removals_);
  }
  // Another thread may have journalled a failed write since the primary was cleaned.
  const auto stamp = overwrites() || places_.trust(primary) != Trust::stale ? places_.stamp(primary) : 0;
  Item item(places_);
  const bool may_meet_claim =
      !has_key_to_itself() && !is_copy() && !overwrites() && places_.may_hold_placeholder(primary);
  failure = co_await run_commands(primary, followers.any() || may_meet_claim, item);
  if (failure) co_return fail_at(primary, *failure);
  clear_displaced_homes_again();
  // A write in doubt has landed just after the key was cleared. The reply would tell of an item that nobody may see.
  if (clears_first_ && is_alone() && std::ranges::any_of(answers_, has_deleted_something))
    co_return fail(Failure::in_doubt);
  // A lease has come between, or another proxy's claim from when the primary was a follower.
  if (item.is_placeholder() && !is_copy() && places_.placeholders() != Placeholders::wanted &&
      std::ranges::none_of(answers_, has_found_item) && !std::exchange(has_met_placeholder_, true))
    co_return Outcome::try_again;
  // The last primary may have run the commands on an item that this one has yet to get.
  if (unanswered_ && primary.is_filling && !overwrites() && std::ranges::any_of(answers_, has_found_nothing))
    co_return Outcome::failed;
  co_await followers.fill(item);
  copied_.has_stored = followers.stored() != 0;
  const size_t wanted = targets_ ? targets_->size() - (targets_->contains(returned_home_) ? 1 : 0) : claimed_.size();
  copied_.is_whole =
      followers.stored() == wanted || (!item.is_worth_copying() && claimed_.size() == wanted && !followers.failure());
  co_return conclude(primary, followers, stamp);
}

// They may be followers in another proxy's ring, which can have copied the old item there since the first time.
void Write::clear_displaced_homes_again() {
  if (!is_alone() && !is_copy()) places_.clear_displaced_homes(removals_);
}

// `stamp` is that of the primary's entry in its journal, which the write has settled if it is confirmed.
Write::Outcome Write::conclude(const Place& primary, const Followers& followers, freshness::Journal::Stamp stamp) {
  if (followers.failure() && is_copy()) return fail(*followers.failure());
  if (!is_partial_copy()) journal_absent(primary, followers);
  if (!is_copy() && answers_.back()->is_error() && overwrites()) {
    places_.journal(primary);  // it may have kept the old value
  } else if (!targets_ && (is_copy() || answers_.back()->has_run())) {
    places_.note_cleared(primary, stamp);
  }
  if (kept_ != nullptr) kept_->primary = primary.server;
  return Outcome::confirmed;
}

// A set needs no cleaning. A delete needs it only for its reply, and so goes ahead even in a doubt. Other proxies
// believe the item meanwhile, unless its server is behind, and so does anyone once a harmless doubt has ended.
base::Task<std::optional<Failure>> Write::prepare(const Place& primary) {
  clears_first_ = false;
  if (const auto refusal = places_.refusal(primary)) {
    if (!is_copy()) places_.count_failure(primary, *refusal);
    co_return refusal;
  }
  if (overwrites() && is_storage(requests_[0]->verb)) co_return std::nullopt;
  const bool deletes_in_doubt = overwrites() && places_.trust(primary) == Trust::in_doubt;
  const bool is_hidden_from_all = deletes_in_doubt && !places_.standing(primary).is_harmless &&
                                  (is_alone() || places_.view().standing().behind.contains(primary.server));
  // In a dispute, two proxies could each find the item at another primary.
  clears_first_ = places_.is_disputed() || is_hidden_from_all;
  if (clears_first_) co_return std::nullopt;
  const bool is_known_clean = kept_ != nullptr && kept_->primary == primary.server && has_key_to_itself();
  // A copy's fetch shows a placeholder by itself, and a look would count as a use of the item.
  const bool must_look = is_retry_ || (!is_known_clean && !is_partial_copy() && places_.may_hold_placeholder(primary));
  places_.overlook_journal(deletes_in_doubt);
  const Inspection inspection = co_await clean(places_, primary, must_look);
  places_.overlook_journal(false);
  // The write in doubt may be a placeholder, which can still land.
  clears_first_ = deletes_in_doubt && is_alone() && must_look && inspection.is_empty;
  if (inspection.failure == Failure::in_doubt && !is_copy()) places_.count_failure(primary, Failure::in_doubt);
  co_return inspection.failure;
}

void Write::claim_followers(const Place& primary, Followers& followers) {
  claimed_.clear();
  if (places_.refusal(primary)) return;
  for (const Place& place : places_.all()) {
    if (&place == &primary || !is_target(place) || !can_follow(place)) continue;
    if (is_partial_copy() && !places_.may_fill(place)) continue;
    followers.add(place);
    claimed_.push_back(place.server);
  }
}

bool Write::can_follow(const Place& place) const {
  if (!is_alone()) return places_.server(place).is_up;
  return !failed_.contains(place.server) && places_.fitness(place) < Fitness::in_doubt;
}

// A place that comes before the primary must not be believed either, even if it need not follow.
void Write::journal_absent(const Place& primary, const Followers& followers) {
  for (const Place& place : places_.all()) {
    const bool follows = claimed_.contains(place.server) && !followers.failed().contains(place.server);
    if (&place == &primary || follows || !(is_target(place) || &place < &primary)) continue;
    const Miss miss = Miss::record(places_.link(place), places_.key());
    if (places_.server(place).is_up) missed_.push_back(miss);
  }
}

// Tells why the primary has failed, if so. With no other place there is nothing to keep in line, and each request gets
// its own outcome.
base::Task<std::optional<Failure>> Write::run_commands(const Place& primary, bool needs_item, Item& item) {
  freshness::Journal& journal = places_.link(primary).journal();
  const bool has_other_places = places_.all().size() > 1;
  const std::optional<Miss> undoing = is_copy() ? std::nullopt : note_sending(primary);
  if (clears_first_) places_.housekeep(primary, protocol::delete_command);
  answers_.clear();
  for (Request* const request : requests_) answers_.push_back(places_.forward(primary, *request));
  const bool is_told = !is_copy() && Item::is_told_by(*requests_.back());
  const Call fetch = needs_item && !is_told ? places_.housekeep(primary, protocol::fetch_command) : Call();

  std::optional<Failure> failure;
  for (const Call& answer : answers_) {
    co_await answer.wait();
    if (has_failed(answer) && (has_other_places || answer->failure == Failure::restarted)) failure = answer->failure;
  }
  if (undoing && answers_.front()->has_run()) missed_.push_back(*undoing);
  if (fetch) co_await fetch.wait();
  if (fetch && has_failed(fetch)) failure = fetch->failure;
  if (failure && failure != Failure::restarted && !is_copy()) note_unanswered(journal, *failure);
  if (failure || !needs_item) co_return failure;

  // After a set that is refused, the primary was not cleaned and so says nothing that can be believed.
  if (overwrites() && !answers_.back()->is_accepted()) co_return std::nullopt;
  is_told ? item.take_from(*requests_.back()) : item.take_from(fetch);
  if (fetch && is_marked(fetch->reply)) co_await give_back_recache_token(primary, fetch);
  co_return std::nullopt;
}

// An earlier write in doubt may undo the commands, and only the journal knows. So for a lone proxy that is like a miss.
std::optional<Miss> Write::note_sending(const Place& primary) {
  Link& link = places_.link(primary);
  const Miss miss(link);
  const bool may_be_undone = link.journal().record_if_in_doubt(places_.key());
  if (places_.all().size() > 1) in_flight_->ahead_of_followers = &link;
  declare_intent(places_, primary);
  return may_be_undone && is_alone() ? std::optional(miss) : std::nullopt;
}

void Write::note_unanswered(freshness::Journal& journal, Failure failure) {
  journal.record_unsettled(places_.key());
  const auto was_not_sent = [](const Call& answer) { return answer->failure == Failure::connect_failed; };
  if (!std::ranges::all_of(answers_, was_not_sent)) unanswered_ = failure;
}

// That gives the item a new CAS, so a gats is repeated, which is safe.
base::Task<> Write::give_back_recache_token(const Place& primary, const Call& fetch) {
  const Call returned = return_recache_token(places_, primary, fetch->reply);
  if (!returned) co_return;
  copied_.has_new_cas = true;
  if (!is_copy() && requests_.back()->verb == protocol::Verb::gats)
    answers_.back() = places_.forward(primary, *requests_.back());
  co_await returned.wait();
  if (!is_copy()) co_await answers_.back().wait();
}

// Whatever a failed primary has made of the commands, it is in the journal before they run at the next.
Write::Outcome Write::fail_at(const Place& primary, Failure failure) {
  if (failure == Failure::restarted) return allow_for_restart();
  if (!is_alone()) return put_off({&primary.server, 1}, failure);
  if (failed_.empty() || failure != Failure::backend_down) failure_ = failure;
  failed_.push_back(primary.server);
  return is_copy() ? Outcome::failed : Outcome::try_again;
}

// Nothing was sent to the new process.
Write::Outcome Write::allow_for_restart() {
  places_.note_restarts();
  return ++restarts_ > places_.all().size() ? fail(Failure::restarted) : Outcome::try_again;
}

// The journal's delete goes by another connection, and could overtake an earlier set that is still on its way by this
// one. So the key is deleted on this one too.
void Write::remove_key() {
  places_.journal_all();
  if (failure_ != Failure::in_doubt || !is_alone()) return;
  for (const Place& place : places_.all()) places_.housekeep(place, protocol::delete_command);
}

}  // namespace

base::Task<bool> write(ViewKeeper& keeper, HashedKey key, std::span<Request* const> requests, KeptClaims& kept,
                       base::TaskGroup& unconfirmed) {
  Write operation(keeper, key, requests, kept, unconfirmed);
  co_return co_await operation.run();
}

base::Task<Copied> copy(ViewKeeper& keeper, HashedKey key, std::optional<PlaceSet> targets) {
  KeyLock lock(keeper, key);
  if (keeper.is_retired() || !keeper.current()->client_keys->covers(key.text)) co_return Copied();
  if (!(targets ? lock.try_take(*targets) : lock.try_take())) co_return Copied();
  Write operation(keeper, key, std::move(targets));
  co_await operation.run();
  co_return operation.copied();
}

}  // namespace ketamux::pool
