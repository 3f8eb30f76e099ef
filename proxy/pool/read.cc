#include "proxy/pool/read.h"

#include <algorithm>

#include "proxy/net/alarm.h"
#include "proxy/pool/inspection.h"
#include "proxy/pool/intent.h"
#include "proxy/pool/write.h"
#include "proxy/protocol/placeholder.h"

namespace ketamux::pool {
namespace {

// For a hand-over, which is usually over far sooner.
constexpr std::chrono::milliseconds kLongestWaitToCopy(20);

bool shows_item(const Call& look, std::string_view key) {
  return look->has_run() && !look->is_error() && !look->is_miss() && !is_placeholder(look->reply, key);
}

// A place that cannot be believed is asked all the same, to tell a miss from a server that fails.
uint64_t floor_for(const Place& place, Trust trust) {
  if (trust == Trust::whole) return 0;
  return trust == Trust::by_cas ? place.floor.cas : freshness::Floor::kUnknown;
}

base::Task<> wait_for(ViewKeeper& keeper, bool (ViewKeeper::*holds)(std::string_view) const, std::string_view key,
                      net::Duration longest) {
  net::Alarm deadline(keeper.worker().thread.loop, longest);
  while (!(keeper.*holds)(key) && !deadline.is_raised()) co_await first_of(keeper.gate_moved(), deadline);
}

// A client's token reads keep their order. Those that were under way at the lapse are the earlier ones, though they may
// have begun to wait later.
base::Task<> wait_for_permit(ViewKeeper& keeper, Request& request, bool was_under_way) {
  co_await wait_for(keeper, &ViewKeeper::may_read, request.key(), longest_wait_for_key(keeper.current()->settings));
  if (was_under_way || !needs_primary(request)) co_return;
  net::Alarm next_turn(keeper.worker().thread.loop, {});
  co_await next_turn.wait();
}

class Read {
 public:
  Read(ViewKeeper& keeper, Request& request, Hedging* hedging)
      : places_(keeper, request.hashed_key(), request.arrived, request.is_bulky, request.placeholders),
        request_(request),
        caller_(*request.caller),
        hedging_(hedging),
        unasked_(keeper.memory()),
        open_(keeper.memory()),
        looks_(keeper.memory()),
        attempt_ended_(keeper.worker().thread.loop) {}

  base::Task<> run(FirstTry first);
  [[nodiscard]] base::MemoryPool& memory() const { return places_.memory(); }

 private:
  enum class Hit : uint8_t { good, no_item, changed };  // as when it was a placeholder that has been filled since
  struct Look {
    const Place* place;
    Call call;
  };

  void begin(FirstTry first);
  base::Task<bool> find_answer();
  base::Task<> ask_claimed_followers_again();
  [[nodiscard]] bool has_verdict() const { return answer_ || is_miss_final_; }
  [[nodiscard]] bool is_stalled(const Place& place) const;
  [[nodiscard]] bool is_given_up(const Place& place) const;
  base::Task<> attempt(const Place& place);
  base::Task<> await_late_call(const Place* place, Call call);
  void end_attempt(const Place* place, Call answer);
  [[nodiscard]] bool has_last_word(const Place& place) const;
  void note_miss(const Place* place);
  void look_at_filling_owners(const Place& first);
  base::Task<Call> ask(const Place& place);
  Trust trust_of(const Place& place);
  bool is_refused(const Place& place, Trust trust);
  bool has_come_to_nothing(const Call& call, Trust trust);
  void note_cause(const Place& place, Trust trust, Call& call);
  base::Task<Hit> check_hit(const Place& place, Trust trust, const protocol::Reply& reply);
  [[nodiscard]] bool may_be_believed_by_others(const Place& place, Trust trust) const;
  [[nodiscard]] bool may_copy() const;
  base::Task<bool> copy_where_lacking();
  void report_absence();

  KeyPlaces places_;
  Request& request_;
  Caller& caller_;
  Hedging* hedging_;
  const Place* primary_ = places_.primary();  // null if there is no place
  base::PooledVector<const Place*> unasked_;  // the next is last
  base::PooledVector<const Place*> open_;     // that are being asked; null for one that is a place no more
  base::PooledVector<Look> looks_;
  Failure failure_ = Failure::no_backend;
  bool has_begun_ = false;
  bool has_missed_ = false;
  bool has_missed_at_full_place_ = false;
  bool is_miss_final_ = false;
  PlaceSet lacking_;
  Call intent_;  // asked of a stand-in that has missed
  Call answer_;
  base::Signal attempt_ended_;
  base::TaskGroup attempts_;
};

base::Task<> Read::run(FirstTry first) {
  begin(std::move(first));
  const bool is_wanted = co_await find_answer();
  if (!is_wanted) co_return;
  attempts_.abandon();
  if (!has_verdict() && places_.is_disputed() && places_.view().standing().is_settling)
    co_await ask_claimed_followers_again();
  if (answer_ && intent_) co_await intent_.wait();
  if (!answer_ || (intent_ && intent_->is_hit())) co_return report_absence();
  if (answer_->is_hit() && !is_marked(answer_->reply) && may_copy()) {
    const bool has_new_cas = co_await copy_where_lacking();
    Call newer;
    if (has_new_cas && needs_primary(request_)) newer = co_await ask(*primary_);
    if (newer) answer_ = std::move(newer);
  }
  answer_.pass_to(request_);
}

// The view may have changed since the first try.
void Read::begin(FirstTry first) {
  const std::span<const Place> all = places_.all();
  has_begun_ = !first.is_none();
  const auto tried = std::ranges::find(all, first.server, &Place::server);
  const Place* chosen = tried == all.end() ? nullptr : &*tried;
  if (!has_begun_ && (needs_primary(request_) || all.empty())) chosen = primary_;
  if (!has_begun_ && chosen == nullptr && !all.empty()) chosen = order_of_reading(all)[0];

  unasked_.reserve(all.size());
  for (size_t i = all.size(); i-- > 0;) {
    if (&all[i] != chosen && &all[i] != primary_) unasked_.push_back(&all[i]);
  }
  if (primary_ != nullptr && primary_ != chosen) unasked_.push_back(primary_);
  if (chosen != nullptr && !has_begun_) unasked_.push_back(chosen);

  failure_ = first.failure.value_or(failure_);
  // A pool keeps no floor for a key that a route has taken away.
  has_missed_ = is_miss_final_ = places_.keeper().may_have_lost(places_.key(), request_.config_number);
  if (first.has_missed) note_miss(needs_primary(request_) && chosen != primary_ ? nullptr : chosen);
  if (!unasked_.empty() && !has_verdict()) look_at_filling_owners(*unasked_.back());
  if (first.late_call) attempts_.start(await_late_call(chosen, std::move(first.late_call)));
}

// False if the request has ended, because its client has left.
base::Task<bool> Read::find_answer() {
  while (!has_verdict() && !unasked_.empty()) {
    if (std::exchange(has_begun_, true) && caller_.drops(request_)) co_return false;
    const Place& place = *unasked_.back();
    unasked_.pop_back();
    Link& link = places_.link(place);
    if (is_given_up(place)) continue;
    if (hedging_ != nullptr) hedging_->watch(link);
    attempts_.start(attempt(place));
    const auto is_open = [&] { return !has_verdict() && !open_.empty() && open_.back() == &place; };
    while (is_open() && !unasked_.empty()) {
      co_await first_of(attempt_ended_, link.pace().chance_to_hedge);
      if (is_open() && hedging_ != nullptr && link.pace().is_overdue && hedging_->spend(link)) break;
    }
  }
  while (!has_verdict()) {
    const auto awaited =
        std::ranges::find_if(open_, [this](const Place* place) { return place == nullptr || !is_given_up(*place); });
    if (awaited == open_.end()) break;
    co_await first_of(attempt_ended_,
                      *awaited == nullptr ? attempt_ended_ : places_.link(**awaited).pace().chance_to_hedge);
  }
  co_return true;
}

// A write from before the dispute may have put a placeholder over a follower's item for a moment: see
// Followers::fill(). The primary would make up for that, were it not contested. The dispute ends only after that write.
base::Task<> Read::ask_claimed_followers_again() {
  for (const Place& place : places_.all()) {
    if (answer_ || &place == primary_ || !lacking_.contains(place.server)) continue;
    const Call look = look_at(places_, place, true);
    co_await look.wait();
    if (!look->is_hit()) continue;
    return_recache_token(places_, place, look->reply);
    if (is_placeholder(look->reply, places_.key()))
      co_await wait_for(places_.keeper(), &ViewKeeper::has_one_primary, places_.key(), places_.view().settings.timeout);
    answer_ = co_await ask(place);
  }
}

bool Read::is_stalled(const Place& place) const {
  const Pace& pace = places_.link(place).pace();
  return hedging_ != nullptr && pace.is_stalled && pace.is_avoided;
}

// A stalled place is not worth the wait once another has missed that should have every item. One that owes no late
// reply may have caught up, and only asking tells.
bool Read::is_given_up(const Place& place) const {
  return has_missed_at_full_place_ && is_stalled(place) && places_.link(place).pace().is_overdue;
}

base::Task<> Read::attempt(const Place& place) {
  open_.push_back(&place);
  Call answer = co_await ask(place);
  end_attempt(&place, std::move(answer));
}

// It was sent on the plain path, so its hit needs no check.
base::Task<> Read::await_late_call(const Place* place, Call call) {
  open_.push_back(place);
  co_await call.wait();
  failure_ = call->failure.value_or(failure_);
  if (call->is_miss()) note_miss(place);
  end_attempt(place, call->failure || call->is_miss() ? Call() : std::move(call));
}

void Read::end_attempt(const Place* place, Call answer) {
  std::erase(open_, place);
  if (answer && !answer_) answer_ = std::move(answer);
  attempt_ended_.pulse();
}

// Among other proxies, this one's journal promotes no follower. That may lack a failed write which their token reads
// have seen, so it is asked only if the primary does not answer.
bool Read::has_last_word(const Place& place) const {
  return &place == primary_ && places_.all().size() > 1 && !places_.view().is_alone() && needs_primary(request_);
}

void Read::note_miss(const Place* place) {
  has_missed_ = true;
  if (place == nullptr || place->floor.is_contested()) return;
  if (place->is_owner || place == primary_) lacking_.push_back(place->server);
  const Fitness fitness = places_.fitness(*place);
  const bool stays_primary = (fitness == Fitness::stale || fitness == Fitness::in_doubt) && has_last_word(*place);
  if (fitness != Fitness::fit && !stays_primary) return;
  has_missed_at_full_place_ = has_missed_at_full_place_ || !(place->is_filling || place->is_stand_in);
  if (!needs_primary(request_)) return;
  if (places_.returned_home(*place) == nullptr) {
    is_miss_final_ = true;
  } else if (!intent_) {
    intent_ = look_for_intent(places_, *place);
  }
}

bool Read::may_copy() const {
  return primary_ != nullptr && !places_.is_disputed() && !lacking_.contains(primary_->server) &&
         places_.version(*primary_).has_meta() && places_.fitness(*primary_) == Fitness::fit &&
         !is_stalled(*primary_) && !places_.link(*primary_).server().is_silent;
}

// Beside the read itself, so that a key which is already in place costs no further round trip.
void Read::look_at_filling_owners(const Place& first) {
  for (const Place& place : places_.all()) {
    if (!is_being_filled(place, *primary_) || &place == &first || lacking_.contains(place.server)) continue;
    Link& link = places_.link(place);
    if (link.server().is_silent || is_stalled(place) || !may_copy()) continue;
    looks_.push_back({&place, look_at(places_, place, false)});
    if (hedging_ != nullptr) hedging_->watch(link);
  }
}

// Gives no call if the next place is to be asked.
base::Task<Call> Read::ask(const Place& place) {
  request_.server = static_cast<uint64_t>(place.server);
  for (bool may_ask_again = true;; may_ask_again = false) {
    const Trust trust = trust_of(place);
    if (is_refused(place, trust)) co_return Call();
    Call call = places_.forward(place, request_, floor_for(place, trust));
    co_await call.wait();
    if (call->failure == Failure::restarted && may_ask_again) {
      places_.note_restarts();
      continue;
    }
    if (has_come_to_nothing(call, trust)) co_return Call();
    note_cause(place, trust, call);
    if (!call->is_miss() && !call->is_hit()) co_return call;
    const Hit hit = co_await check_hit(place, trust, call->reply);
    if (hit == Hit::no_item && may_ask_again && may_be_believed_by_others(place, trust)) {
      const Inspection inspection = co_await clean(places_, place, true);
      if (!inspection.is_empty) continue;
    }
    if (hit == Hit::no_item) break;
    if (hit == Hit::good || !may_ask_again) co_return call;
  }
  note_miss(&place);
  co_return Call();
}

// The other proxies believe an item that is only in a harmless doubt.
Trust Read::trust_of(const Place& place) {
  places_.overlook_journal(has_last_word(place) && places_.standing(place).is_harmless);
  return places_.trust(place);
}

bool Read::is_refused(const Place& place, Trust trust) {
  const std::optional<Failure> refusal = places_.refusal(place);
  if (!refusal && (trust != Trust::in_doubt || has_last_word(place))) return false;
  failure_ = refusal.value_or(Failure::in_doubt);
  places_.count_failure(place, failure_);
  return true;
}

// A primary in doubt was asked only to see whether it answers. If so, no follower is.
bool Read::has_come_to_nothing(const Call& call, Trust trust) {
  if (!call->failure && trust != Trust::in_doubt) return false;
  failure_ = call->failure.value_or(Failure::in_doubt);
  if (!call->failure) unasked_.clear();
  return true;
}

// For the case that the read ends in a miss.
void Read::note_cause(const Place& place, Trust trust, Call& call) {
  request_.note_miss_cause(trust == Trust::stale ? stats::Miss::journal : call.request().miss_cause);
  if (place.floor.is_contested() && &place == primary_) request_.note_miss_cause(stats::Miss::contested);
}

// Where the CAS is not enough, each proxy tells leftovers by its own notes. A token read must not miss an
// item that a later one finds, so it removes what it has hidden.
bool Read::may_be_believed_by_others(const Place& place, Trust trust) const {
  return needs_primary(request_) && !places_.view().is_alone() && !places_.is_disputed() && trust == Trust::by_cas &&
         place.floor.notes_keys && request_.miss_cause == stats::Miss::floor;
}

base::Task<Read::Hit> Read::check_hit(const Place& place, Trust trust, const protocol::Reply& reply) {
  if (reply.is_miss()) co_return Hit::no_item;
  if (trust == Trust::by_cas) trust = co_await settle_trust(places_, place, reply.cas());
  if (trust != Trust::whole) {
    request_.note_miss_cause(stats::Miss::floor);
    co_return Hit::no_item;
  }
  // A reply with a value shows a placeholder by itself.
  if (!reply.body.empty() || !places_.may_hold_placeholder(place)) co_return Hit::good;

  const Call look = look_at(places_, place, true);
  co_await look.wait();
  return_recache_token(places_, place, look->reply);
  if (!shows_item(look, places_.key())) co_return Hit::no_item;
  // A recache token comes only once, so its reply is kept.
  co_return look->reply.cas() == reply.cas() || reply.flag('W') ? Hit::good : Hit::changed;
}

// True if the primary's item has a new CAS afterwards.
base::Task<bool> Read::copy_where_lacking() {
  for (const auto& [place, look] : looks_) {
    // One that is merely late is waited for, since this may be the only read of the key in the whole warm-up.
    while (!look.ended().is_raised() && !is_stalled(*place))
      co_await first_of(look.ended(), places_.link(*place).pace().chance_to_hedge);
    if (!look.ended().is_raised() || !look->has_run() || look->is_error()) continue;
    return_recache_token(places_, *place, look->reply);
    const bool has_item = !look->is_miss() && (places_.trust(*place) == Trust::whole ||
                                               places_.trust(*place, look->reply.cas()) == Trust::whole);
    if (!has_item && !lacking_.contains(place->server)) lacking_.push_back(place->server);
  }
  if (lacking_.empty()) co_return false;
  ViewKeeper& keeper = places_.keeper();
  if (!keeper.may_copy_to(lacking_, places_.key()))
    co_await wait_for(keeper, &ViewKeeper::may_write, places_.key(), kLongestWaitToCopy);
  const Copied copied = co_await copy(keeper, places_.hashed_key(), lacking_);
  co_return copied.has_new_cas;
}

void Read::report_absence() {
  if (!has_missed_) return caller_.on_failure(request_, failure_);
  if (places_.has_lost_its_home()) request_.note_miss_cause(stats::Miss::backend_down);
  net::Inbox nothing(memory(), {});
  caller_.on_reply(request_, is_retrieval(request_.verb) ? protocol::kMiss : protocol::kMetaMiss, nothing);
}

}  // namespace

base::Task<> read(ViewKeeper& keeper, Request& request, Hedging* hedging, FirstTry first) {
  // It may wait, or ask more than once, and must still not find a newer item than its client's next token read does.
  if (needs_primary(request)) request.caller->on_aside(request);
  const bool was_under_way = !first.is_none();
  if (first.failure == Failure::lease_lapsed && !first.late_call) first = {};  // that is no fault of the place
  if (keeper.awaits_permit()) co_await wait_for_permit(keeper, request, was_under_way);
  // Meanwhile a follower may be behind what another read has seen at the old primary, or the other way round.
  if (needs_primary(request) && !keeper.has_one_primary(request.key()))
    co_await wait_for(keeper, &ViewKeeper::has_one_primary, request.key(), keeper.current()->settings.timeout);
  if (first.is_none() && !keeper.is_routed_by(request.config_number)) co_return request.caller->on_moved(request);
  Read operation(keeper, request, hedging);
  auto task = operation.run(std::move(first));
  co_await task;
}

}  // namespace ketamux::pool
