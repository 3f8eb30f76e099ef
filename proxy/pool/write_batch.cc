#include "proxy/pool/write_batch.h"

#include <algorithm>

#include "proxy/pool/answers.h"
#include "proxy/pool/copy.h"
#include "proxy/pool/item.h"

namespace ketamux::pool {
namespace {

using protocol::Code;
using protocol::Verb;

bool has_failed(const Call& call) { return call->failure && meaning_of(*call->failure).blames_backend; }

int merit_of(const Call& call) {
  if (!call || !call->is_answered()) return call ? 1 : 0;
  return pool::merit_of(call->reply);
}

}  // namespace

bool can_share_batch(const Request& one, const Request& other) {
  return one.effect == other.effect && one.is_bulky == other.is_bulky &&
         cas_token_in(one.command()) == cas_token_in(other.command()) &&
         may_be_repeated(one.command()) == may_be_repeated(other.command());
}

WriteBatch::WriteBatch(ViewKeeper& keeper, HashedKey key, std::span<Request* const> requests, bool is_at_first_place)
    : places_(keeper, key, requests.back()->arrived, requests.back()->is_bulky),
      in_flight_(places_.begin_write()),
      requests_(requests),
      answers_(requests.size(), keeper.memory()),
      is_at_first_place_(is_at_first_place) {}

base::Task<bool> WriteBatch::run() {
  if (!fails_harmlessly() && !places_.view().is_in_fleet()) places_.journal_other_homes();
  if (requests_.front()->effect == protocol::Effect::overwrites) {
    auto task = places_.view().is_in_fleet() ? overwrite_in_fleet() : overwrite();
    co_await task;
  } else {
    auto task = places_.view().is_in_fleet() ? build_on_in_fleet() : build_on();
    const bool has_run = co_await task;
    if (!has_run) co_return false;
  }
  for (size_t i = 0; i < requests_.size(); ++i) {
    Request& request = *requests_[i];
    answers_[i] && !has_failed_ ? answers_[i].pass_to(request) : request.requester->on_failure(request, failure_);
  }
  co_return true;
}

bool WriteBatch::fails_harmlessly() const {
  return std::ranges::all_of(requests_,
                             [](const Request* each) { return protocol::fails_harmlessly(each->command()); });
}

void WriteBatch::keep_best_answers(Calls& calls) {
  for (size_t i = 0; i < answers_.size(); ++i) {
    if (merit_of(calls[i]) > merit_of(answers_[i])) answers_[i] = std::move(calls[i]);
  }
}

WriteBatch::Effects WriteBatch::effects() const {
  Effects effects;
  for (size_t i = 0; i < requests_.size(); ++i) {
    effects.is_changed = effects.is_changed || has_changed_item(*requests_[i], answers_[i]);
    if (has_touched_item(*requests_[i], answers_[i])) effects.new_exptime = requests_[i]->time;
  }
  return effects;
}

WriteBatch::Calls WriteBatch::overwrite_at(const Place& place) {
  // So that a delete says NOT_FOUND of a value that has missed a write.
  if (places_.stamp(place) != 0) places_.housekeep(place, protocol::delete_command);
  return forward_all(place);
}

WriteBatch::Calls WriteBatch::forward_all(const Place& place) {
  Calls calls(memory());
  calls.reserve(requests_.size());
  for (Request* const request : requests_) calls.push_back(places_.forward(place, *request));
  return calls;
}

// An unanswered incr could build on the new value there and then be confirmed, while the other places lack its result.
bool WriteBatch::passes_over(const Place& place) const {
  const auto is_sound = [this](const Place& other) {
    return places_.trust(other) != Trust::in_doubt && !places_.refusal(other);
  };
  return places_.trust(place) == Trust::in_doubt && std::ranges::any_of(places_.all(), is_sound);
}

// `send` starts the calls for one place.
template <typename Send>
base::Task<> WriteBatch::visit_in_stages(const Place* skipped, Visits& visits, Send send) {
  const std::span<const Place> all = places_.all();
  size_t ended = 0;
  for (const Place& place : all) {
    if (&place != skipped && passes_over(place)) {
      places_.journal(place);
    } else if (&place != skipped) {
      const auto stamp = places_.stamp(place);
      places_.link(place).journal().record_if_in_doubt(places_.key());
      visits.push_back({&place, stamp, send(place)});
    }
    if (&place != &all.back() && std::next(&place)->stage == place.stage) continue;
    for (; ended < visits.size(); ++ended) {
      const Visit& visit = visits[ended];
      for (const Call& call : visit.calls) co_await call.wait();
      if (visit.calls.back()->is_accepted()) {
        places_.note_cleared(*visit.place, visit.stamp);
      } else {
        places_.journal(*visit.place);
      }
    }
  }
}

base::Task<> WriteBatch::overwrite() {
  is_at_first_place_ = false;
  Visits visits(memory());
  co_await visit_in_stages(nullptr, visits, [this](const Place& place) { return overwrite_at(place); });
  for (Visit& visit : visits) keep_best_answers(visit.calls);
}

// A leader that fails after it was sent the commands has the key in its journal, so whatever it did with the commands,
// the next can start afresh.
base::Task<bool> WriteBatch::build_on() {
  for (;;) {
    const Place* const leader = co_await find_leader();
    if (places_.is_cut_off() && (leader != nullptr || !answers_.front())) co_return false;
    if (leader == nullptr) break;
    const bool has_led = co_await lead(*leader);
    if (has_led) co_return true;
  }
  // The last leader may have answered before it failed. The client hears of that change, which no other place has.
  if (answers_.front() && (effects().is_changed || effects().new_exptime)) places_.journal_all();
  if (!fails_harmlessly()) co_await delete_where_in_doubt();
  co_return true;
}

// Each write gives the item a new CAS at every place, so a token of any of them is good for as long as it is unchanged.
base::Task<const Place*> WriteBatch::find_leader() {
  const auto token = protocol::parse_digits(cas_token_in(requests_.front()->command()));
  const bool knows_leader = (std::exchange(is_at_first_place_, false) && !token) || places_.all().size() == 1;
  const Place* first_usable = nullptr;
  const Place* first_holder = nullptr;
  for (const Place* const place : places_.in_order_of_asking()) {
    if ((ruled_out_ >> (place - places_.all().data()) & 1) != 0) continue;
    const bool is_known = knows_leader && place == places_.in_order_of_asking().front();
    const Finding finding = co_await inspect(places_, *place, is_known ? Question::none : Question::presence);
    if (places_.is_cut_off()) co_return place;
    if (finding.failure) {
      places_.count_failure(*place, *finding.failure);
      rule_out(*place, *finding.failure);
      continue;
    }
    if (places_.view().pool->has_other_proxies && !token) co_return place;
    if (finding.may_hold_item && (!token || token == protocol::shifted(finding.cas, place->cas_offset)))
      co_return place;
    if (first_usable == nullptr) first_usable = place;
    if (first_holder == nullptr && finding.may_hold_item) first_holder = place;
  }
  co_return first_holder != nullptr ? first_holder : first_usable;
}

void WriteBatch::rule_out(const Place& place, Failure failure) {
  if (!fails_harmlessly()) places_.journal(place);
  ruled_out_ |= uint64_t{1} << (&place - places_.all().data());
  failure_ = failure;
}

// False if the leader failed before the others could follow.
base::Task<bool> WriteBatch::lead(const Place& leader) {
  const bool has_followers = places_.all().size() > 1;
  places_.journal_other_homes();
  answers_ = forward_all(leader);
  Call fetch;
  if (has_followers && std::ranges::any_of(requests_, may_store))
    fetch = places_.housekeep(leader, protocol::fetch_command);
  for (const Call& answer : answers_) co_await answer.wait();
  if (fetch) co_await fetch.wait();

  const auto failed =
      std::ranges::find_if(answers_, [](const Call& call) { return call->failure && !is_unsupported(call); });
  if (failed != answers_.end() || (fetch && has_failed(fetch))) {
    if (has_followers) places_.journal(leader);
    rule_out(leader, (failed != answers_.end() ? *failed : fetch)->cause());
    co_return false;
  }
  if (has_followers) co_await follow(leader, fetch);
  co_return true;
}

// Only a change is passed on. An item that is merely found goes by a copy, which cannot cross another proxy's delete.
base::Task<> WriteBatch::follow(const Place& leader, const Call& fetch) {
  const auto [is_changed, new_exptime] = effects();
  const bool is_gone = fetch ? fetch->is_miss() : says_absent(answers_.back());
  if (fetch) return_recache_token(places_, leader, fetch->reply);
  is_at_first_place_ = !is_gone && &leader == places_.in_order_of_asking().front();

  if (is_gone) {
    // Once its sources have lost the item, the leader deletes it again, in case it was copied back meanwhile.
    if (!std::ranges::all_of(answers_, is_refused)) co_await pass_on(leader.stage == 0 ? &leader : nullptr, fetch);
  } else if (is_changed || (fetch && fetch->reply.code != Code::va && !std::ranges::all_of(answers_, is_refused))) {
    co_await pass_on(&leader, fetch);
  } else {
    if (new_exptime) co_await touch_followers(leader, *new_exptime);
    if (!is_marked((fetch ? fetch : answers_.back())->reply))
      co_await copy_forward(places_, leader, Question::presence);
  }
}

// With no item to give them, the places delete theirs.
base::Task<> WriteBatch::pass_on(const Place* skipped, const Call& fetch) {
  std::optional<Item> item;
  if (fetch) item.emplace(places_, fetch);
  Visits visits(memory());
  co_await visit_in_stages(skipped, visits, [&](const Place& place) {
    Calls calls(memory());
    calls.push_back(item && item->can_be_copied() ? item->store_at(place, Verb::set)
                                                  : places_.write(place, protocol::delete_command));
    return calls;
  });
}

// Tells why a place that is in service has not followed, if so.
base::Task<std::optional<Failure>> WriteBatch::touch_followers(const Place& leader, int32_t exptime) {
  std::optional<Failure> failure;
  Calls touches(memory());
  for (const Place& place : places_.all()) {
    touches.push_back(&place == &leader ? Call() : places_.write(place, protocol::touch_command, exptime));
  }
  for (size_t i = 0; i < touches.size(); ++i) {
    if (!touches[i]) continue;
    co_await touches[i].wait();
    if (touches[i]->has_run() && !touches[i]->is_error()) continue;
    places_.journal(places_.all()[i]);
    if (places_.link(places_.all()[i]).is_up()) failure = touches[i]->cause();
  }
  co_return failure;
}

// Every place has the key in its journal. But the journal's delete goes by another connection, and could overtake an
// earlier set that is still on its way by this one.
base::Task<> WriteBatch::delete_where_in_doubt() {
  for (const Place& place : places_.all()) {
    if (places_.trust(place) != Trust::in_doubt || answers_.front()) continue;
    const Call removal = places_.housekeep(place, protocol::delete_command);
    co_await removal.wait();
  }
}

}  // namespace ketamux::pool
