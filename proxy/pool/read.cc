#include "proxy/pool/read.h"

#include <algorithm>

#include "proxy/pool/copy.h"
#include "proxy/pool/item.h"
#include "proxy/pool/key_lock.h"
#include "proxy/protocol/reservation.h"

namespace ketamux::pool {
namespace {

class Read {
 public:
  Read(ViewKeeper& keeper, Request& request, Caller& caller)
      : places_(keeper, request.key(), request.arrived), request_(request), caller_(caller), looks_(keeper.memory()) {}

  base::Task<> run();
  [[nodiscard]] base::MemoryPool& memory() const { return places_.memory(); }

 private:
  struct Look {
    const Place* place;
    Call call;
  };

  void look_at_later_owners();
  base::Task<Call> ask(const Place& place);
  [[nodiscard]] bool may_be_reservation(const Place& place, const protocol::Reply& reply) const;
  [[nodiscard]] bool has_later_owners(const Place& holder) const;
  base::Task<bool> fill_later_owners(const Place& holder);
  void report_absence();

  KeyPlaces places_;
  Request& request_;
  Caller& caller_;
  const bool is_in_hand_over_ = places_.keeper().holds_writes();
  base::PooledVector<Look> looks_;
  Failure failure_ = Failure::no_backend;
  bool has_missed_ = false;
  const Place* last_owner_to_miss_ = nullptr;
};

base::Task<> Read::run() {
  look_at_later_owners();
  for (const Place* const place : places_.in_order_of_asking()) {
    if (place != places_.in_order_of_asking().front() && caller_.drops(request_)) co_return;
    Call answer = co_await ask(*place);
    if (answer && answer->is_hit() && !is_marked(answer->reply) && has_later_owners(*place)) {
      const bool has_new_cas = co_await fill_later_owners(*place);
      if (has_new_cas) answer = co_await ask(*place);
    }
    if (answer) co_return answer.pass_to(request_);
    if (has_missed_ && places_.view().pool->has_strangers) break;
  }
  report_absence();
}

bool Read::has_later_owners(const Place& holder) const {
  return !places_.is_crossing() &&
         std::ranges::any_of(places_.all(), [&](const Place& place) { return is_target(place, holder); });
}

// Beside the read itself, so that a key which is already in place costs no further round trip.
void Read::look_at_later_owners() {
  if (places_.is_crossing()) return;
  for (const Place& place : places_.all()) {
    if (is_target(place, *places_.in_order_of_asking().front()) && !places_.link(place).server().is_silent)
      looks_.push_back({&place, look_at(places_, place, false)});
  }
}

// Gives no call if the next place is to be asked.
base::Task<Call> Read::ask(const Place& place) {
  const Trust trust = places_.trust(place);
  if (const auto refusal = places_.refusal(place); refusal || trust == Trust::in_doubt) {
    failure_ = refusal.value_or(Failure::in_doubt);
    places_.count_failure(place, failure_);
    co_return Call();
  }
  // A place that cannot be believed is asked all the same, to tell a miss from a server that fails.
  uint64_t floor = trust == Trust::by_cas ? place.floor.cas : 0;
  if (trust == Trust::none) floor = shared::Floor::kUnknown;
  for (int tries = 1;; ++tries) {
    Call call = places_.forward(place, request_, floor);
    co_await call.wait();
    if (call->failure) {
      failure_ = *call->failure;
      co_return Call();
    }
    if (call->is_miss()) break;
    if (!call->is_hit()) co_return call;
    if (trust == Trust::by_cas) {
      const bool is_good = co_await is_above_floor(places_, place, call->reply.cas());
      if (!is_good) break;
    }
    if (!may_be_reservation(place, call->reply)) co_return call;

    const Call look = look_at(places_, place, true);
    co_await look.wait();
    return_recache_token(places_, place, look->reply);
    if (!look->has_run() || look->is_error() || look->is_miss() || is_reservation(look->reply, places_.key())) break;
    // Ask again if the item has changed since, as when a reservation is filled; but a recache token comes only once.
    if (look->reply.cas() == call->reply.cas() || call->reply.flag('W') || tries == 2) co_return call;
  }
  has_missed_ = true;
  if (place.is_owner) last_owner_to_miss_ = &place;
  co_return Call();
}

// A reply with a value shows that by itself. During a hand-over, a copy under the view before may be unfinished.
bool Read::may_be_reservation(const Place& place, const protocol::Reply& reply) const {
  return reply.body.empty() && (places_.may_hold_reservation(place) || is_in_hand_over_);
}

// True if the holder's item has a new CAS afterwards.
base::Task<bool> Read::fill_later_owners(const Place& holder) {
  bool is_lacking = last_owner_to_miss_ != nullptr && is_target(*last_owner_to_miss_, holder);
  for (const auto& [place, look] : looks_) {
    if (!is_target(*place, holder)) continue;
    co_await look.wait();
    return_recache_token(places_, *place, look->reply);
    if (!look->has_run() || look->is_error()) continue;
    const Trust trust = places_.trust(*place);
    const bool may_be_leftover = place->floor.may_renumber || look->reply.cas() <= place->floor.cas;
    is_lacking = is_lacking || look->is_miss() || trust == Trust::none || (trust == Trust::by_cas && may_be_leftover);
  }
  // Whoever holds the lock is copying or writing the item, and will bring it there.
  KeyLock lock(places_.keeper(), places_.key());
  if (!is_lacking || places_.is_cut_off() || !lock.try_take()) co_return false;
  const ViewKeeper::WriteInFlight in_flight = places_.begin_write();
  // A single owner is known to lack the item. Of several, some may have it.
  const Question question = places_.view().settings.ring.replicas == 1 ? Question::none : Question::presence;
  co_return co_await copy_forward(places_, holder, question);
}

void Read::report_absence() {
  if (!has_missed_ && !(places_.is_crossing() && places_.all().empty())) return caller_.on_failure(request_, failure_);
  net::Inbox nothing(memory(), {});
  caller_.on_reply(request_, is_retrieval(request_.verb) ? protocol::kMiss : protocol::kMetaMiss, nothing);
}

}  // namespace

base::Task<> read(ViewKeeper& keeper, Request& request, Caller& caller) {
  Read operation(keeper, request, caller);
  co_await operation.run();
}

}  // namespace ketamux::pool
