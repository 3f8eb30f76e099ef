#include "proxy/pool/read.h"

#include <algorithm>

#include "proxy/pool/copy.h"
#include "proxy/pool/item.h"
#include "proxy/pool/key_lock.h"
#include "proxy/protocol/placeholder.h"

namespace ketamux::pool {
namespace {

bool shows_item(const Call& look, std::string_view key) {
  return look->has_run() && !look->is_error() && !look->is_miss() && !is_placeholder(look->reply, key);
}

class Read {
 public:
  Read(ViewKeeper& keeper, Request& request, Hedging* hedging)
      : places_(keeper, request.hashed_key(), request.arrived, request.is_bulky),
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
  struct Look {
    const Place* place;
    Call call;
  };

  void begin(FirstTry first);
  base::Task<bool> find_answer();
  [[nodiscard]] bool is_settled() const { return answer_ || (has_missed_ && places_.view().pool->has_other_proxies); }
  [[nodiscard]] bool is_stalled(const Place& place) const;
  [[nodiscard]] bool is_given_up(const Place& place) const;
  base::Task<> attempt(const Place& place);
  base::Task<> await_late_call(const Place* place, Call call);
  void end_attempt(const Place* place, Call answer);
  void note_miss(const Place* place);
  void look_at_later_owners(const Place& first);
  base::Task<Call> ask(const Place& place);
  [[nodiscard]] bool may_be_placeholder(const Place& place, const protocol::Reply& reply) const;
  [[nodiscard]] bool has_later_owners(const Place& holder) const;
  base::Task<bool> fill_later_owners(const Place& holder);
  void report_absence();

  KeyPlaces places_;
  Request& request_;
  Caller& caller_;
  Hedging* hedging_;
  const bool is_in_hand_over_ = places_.keeper().holds_writes();
  base::PooledVector<const Place*> unasked_;  // the next is last
  base::PooledVector<const Place*> open_;     // that are being asked; null for one that is a place no more
  base::PooledVector<Look> looks_;
  Failure failure_ = Failure::no_backend;
  bool has_begun_ = false;
  bool has_missed_ = false;
  bool has_missed_in_first_stage_ = false;
  const Place* last_owner_to_miss_ = nullptr;
  Call answer_;
  const Place* holder_ = nullptr;  // that gave it; null if that is a place no more
  base::Signal attempt_ended_;
  base::TaskGroup attempts_;
};

base::Task<> Read::run(FirstTry first) {
  begin(std::move(first));
  for (;;) {
    const bool is_wanted = co_await find_answer();
    if (!is_wanted) co_return;
    attempts_.abandon();
    open_.clear();
    if (!answer_) co_return report_absence();
    if (holder_ != nullptr && answer_->is_hit() && !is_marked(answer_->reply) && has_later_owners(*holder_)) {
      const bool has_new_cas = co_await fill_later_owners(*holder_);
      if (has_new_cas) answer_ = co_await ask(*holder_);
    }
    if (answer_) co_return answer_.pass_to(request_);
  }
}

// The view may have changed since the first try.
void Read::begin(FirstTry first) {
  const Place* chosen = nullptr;
  const auto order = places_.in_order_of_asking();
  unasked_.reserve(order.size());
  for (const Place* const place : order)
    place->server == first.server ? void(chosen = place) : unasked_.push_back(place);
  std::ranges::reverse(unasked_);
  has_begun_ = first.has_missed || first.failure || first.late_call;
  if (chosen != nullptr && !has_begun_) unasked_.push_back(chosen);

  failure_ = first.failure.value_or(failure_);
  if (first.has_missed) note_miss(chosen);
  if (!unasked_.empty()) look_at_later_owners(*unasked_.back());
  if (first.late_call) attempts_.start(await_late_call(chosen, std::move(first.late_call)));
}

// False if the request has ended, because its client has left.
base::Task<bool> Read::find_answer() {
  while (!is_settled() && !unasked_.empty()) {
    if (std::exchange(has_begun_, true) && caller_.drops(request_)) co_return false;
    const Place& place = *unasked_.back();
    unasked_.pop_back();
    Link& link = places_.link(place);
    if (is_given_up(place)) continue;
    if (hedging_ != nullptr) hedging_->watch(link);
    attempts_.start(attempt(place));
    const auto is_open = [&] { return !is_settled() && !open_.empty() && open_.back() == &place; };
    while (is_open() && !unasked_.empty()) {
      co_await first_of(attempt_ended_, link.pace().chance_to_hedge);
      if (is_open() && hedging_ != nullptr && link.pace().is_overdue && hedging_->spend(link)) break;
    }
  }
  while (!is_settled()) {
    const auto awaited =
        std::ranges::find_if(open_, [this](const Place* place) { return place == nullptr || !is_given_up(*place); });
    if (awaited == open_.end()) break;
    co_await first_of(attempt_ended_,
                      *awaited == nullptr ? attempt_ended_ : places_.link(**awaited).pace().chance_to_hedge);
  }
  co_return true;
}

bool Read::is_stalled(const Place& place) const {
  const Pace& pace = places_.link(place).pace();
  return hedging_ != nullptr && pace.is_stalled && pace.is_avoided;
}

// A stalled place is not worth the wait once another has missed that has had the key as long as any.
bool Read::is_given_up(const Place& place) const { return has_missed_in_first_stage_ && is_stalled(place); }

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
  if (answer && !answer_) {
    answer_ = std::move(answer);
    holder_ = place;
  }
  attempt_ended_.pulse();
}

void Read::note_miss(const Place* place) {
  has_missed_ = true;
  if (place == nullptr) return;
  if (place->is_owner) last_owner_to_miss_ = place;
  if (place->stage == 0 && places_.trust(*place) != Trust::none) has_missed_in_first_stage_ = true;
}

bool Read::has_later_owners(const Place& holder) const {
  return !places_.is_crossing() &&
         std::ranges::any_of(places_.all(), [&](const Place& place) { return is_target(place, holder); });
}

// Beside the read itself, so that a key which is already in place costs no further round trip.
void Read::look_at_later_owners(const Place& first) {
  if (places_.is_crossing()) return;
  for (const Place& place : places_.all()) {
    Link& link = places_.link(place);
    if (!is_target(place, first) || link.server().is_silent || is_stalled(place) || &place == last_owner_to_miss_)
      continue;
    looks_.push_back({&place, look_at(places_, place, false)});
    if (hedging_ != nullptr) hedging_->watch(link);
  }
}

// Gives no call if the next place is to be asked.
base::Task<Call> Read::ask(const Place& place) {
  const Trust trust = places_.trust(place);
  request_.server = static_cast<uint64_t>(place.server);
  if (const auto refusal = places_.refusal(place); refusal || trust == Trust::in_doubt) {
    failure_ = refusal.value_or(Failure::in_doubt);
    places_.count_failure(place, failure_);
    co_return Call();
  }
  // A place that cannot be believed is asked all the same, to tell a miss from a server that fails.
  uint64_t floor = trust == Trust::by_cas ? place.floor.cas : 0;
  if (trust == Trust::none) floor = freshness::Floor::kUnknown;
  for (int tries = 1;; ++tries) {
    Call call = places_.forward(place, request_, floor);
    co_await call.wait();
    if (call->failure) {
      failure_ = *call->failure;
      co_return Call();
    }
    request_.note_miss_cause(call.request().miss_cause);
    if (call->is_miss()) break;
    if (!call->is_hit()) co_return call;
    if (trust == Trust::by_cas) {
      const bool is_good = co_await is_above_floor(places_, place, call->reply.cas());
      if (!is_good) {
        request_.note_miss_cause(stats::Miss::floor);
        break;
      }
    }
    if (!may_be_placeholder(place, call->reply)) co_return call;

    const Call look = look_at(places_, place, true);
    co_await look.wait();
    return_recache_token(places_, place, look->reply);
    if (!shows_item(look, places_.key())) break;
    // Ask again if the item has changed since, as when a placeholder is filled; but a recache token comes only once.
    if (look->reply.cas() == call->reply.cas() || call->reply.flag('W') || tries == 2) co_return call;
  }
  if (trust == Trust::none && places_.stamp(place) != 0) request_.note_miss_cause(stats::Miss::journal);
  note_miss(&place);
  co_return Call();
}

// A reply with a value shows that by itself. During a hand-over, a copy under the view before may be unfinished.
bool Read::may_be_placeholder(const Place& place, const protocol::Reply& reply) const {
  return reply.body.empty() && (places_.may_hold_placeholder(place) || is_in_hand_over_);
}

// True if the holder's item has a new CAS afterwards.
base::Task<bool> Read::fill_later_owners(const Place& holder) {
  bool is_lacking = last_owner_to_miss_ != nullptr && is_target(*last_owner_to_miss_, holder);
  for (const auto& [place, look] : looks_) {
    if (!is_target(*place, holder)) continue;
    // One that is merely late is waited for, since this may be the only read of the key in the whole warm-up.
    while (!look.ended().is_raised() && !is_stalled(*place))
      co_await first_of(look.ended(), places_.link(*place).pace().chance_to_hedge);
    if (!look.ended().is_raised()) co_return false;
    return_recache_token(places_, *place, look->reply);
    if (!look->has_run() || look->is_error()) continue;
    const Trust trust = places_.trust(*place);
    const bool may_be_leftover = place->floor.may_renumber || look->reply.cas() <= place->floor.cas;
    is_lacking = is_lacking || look->is_miss() || trust == Trust::none || (trust == Trust::by_cas && may_be_leftover);
  }
  // Whoever holds the lock is copying or writing the item, and will bring it there.
  KeyLock lock(places_.keeper(), places_.hashed_key());
  if (!is_lacking || places_.is_cut_off() || !lock.try_take()) co_return false;
  const ViewKeeper::WriteInFlight in_flight = places_.begin_write();
  // A single owner is known to lack the item. Of several, some may have it.
  const Question question = places_.view().settings.ring.replicas == 1 ? Question::none : Question::presence;
  co_return co_await copy_forward(places_, holder, question);
}

void Read::report_absence() {
  if (!has_missed_ && !(places_.is_crossing() && places_.all().empty())) return caller_.on_failure(request_, failure_);
  if (places_.has_lost_its_home()) request_.note_miss_cause(stats::Miss::backend_down);
  net::Inbox nothing(memory(), {});
  caller_.on_reply(request_, is_retrieval(request_.verb) ? protocol::kMiss : protocol::kMetaMiss, nothing);
}

}  // namespace

base::Task<> read(ViewKeeper& keeper, Request& request, Hedging* hedging, FirstTry first) {
  Read operation(keeper, request, hedging);
  auto task = operation.run(std::move(first));
  co_await task;
}

}  // namespace ketamux::pool
