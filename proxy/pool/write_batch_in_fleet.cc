// The parts of a WriteBatch that differ in a fleet.
#include <algorithm>

#include "proxy/pool/answers.h"
#include "proxy/pool/copy.h"
#include "proxy/pool/item.h"
#include "proxy/pool/write_batch.h"

namespace ketamux::pool {
namespace {

constexpr int kMostRounds = 3;

}  // namespace

// The journal stands in only for a place that has been out all along, because no member reads from that. One that went
// out meanwhile may yet run the write, at any time, and only a write that has failed may take effect late.
void WriteBatch::fail_at(const Place& place, Failure failure) {
  if (has_failed_) return;
  failure_ = failure;
  has_failed_ = places_.server(place).is_up || places_.link(place).is_up();
}

base::Task<> WriteBatch::clear_other_homes() {
  const std::optional<Failure> failure = co_await places_.clear_other_homes();
  has_failed_ = has_failed_ || failure;
  failure_ = failure.value_or(failure_);
}

base::Task<> WriteBatch::overwrite_in_fleet() {
  co_await clear_other_homes();
  is_at_first_place_ = false;
  const Place* first = nullptr;
  Calls errors(requests_.size(), memory());  // a place's own error is the answer, whatever the others say
  for (const Place& place : places_.all()) {
    const auto stamp = places_.stamp(place);
    places_.link(place).journal().record_if_in_doubt(places_.key());
    Calls calls = overwrite_at(place);
    for (const Call& call : calls) co_await call.wait();
    calls.back()->is_accepted() ? places_.note_cleared(place, stamp) : places_.journal(place);
    if (first == nullptr && places_.link(place).is_up()) first = &place;
    for (size_t i = 0; i < calls.size(); ++i) {
      if (calls[i]->failure) fail_at(place, calls[i]->cause());
      if (calls[i]->is_error()) errors[i] = std::move(calls[i]);
    }
    keep_best_answers(calls);
  }
  for (size_t i = 0; i < errors.size(); ++i) {
    if (errors[i]) answers_[i] = std::move(errors[i]);
  }

  // A lock that another member has taken right behind this delete may have lost its copy to it.
  const bool deletes = !is_storage(requests_.back()->verb);
  if (!deletes || has_failed_ || first == nullptr || first->stage == places_.all().back().stage) co_return;
  const Finding finding = co_await inspect(places_, *first, Question::presence);
  if (finding.may_hold_item) co_await copy_forward(places_, *first, Question::presence);
}

base::Task<bool> WriteBatch::build_on_in_fleet() {
  const Place* leader = co_await find_leader_in_fleet();
  if (leader != nullptr && !has_failed_) co_await clear_other_homes();
  if (places_.is_cut_off()) co_return false;
  for (int rounds = 1; leader != nullptr && !has_failed_; ++rounds) {
    answers_ = forward_all(*leader);
    for (const Call& answer : answers_) co_await answer.wait();
    if (places_.all().size() == 1) co_return true;
    for (const Call& answer : answers_) {
      if (answer->failure && !is_unsupported(answer)) fail_at(*leader, *answer->failure);
    }
    if (has_failed_) break;
    if (rounds < kMostRounds && may_have_met_placeholder(*leader)) {
      leader = co_await find_leader_in_fleet();
      continue;
    }
    leader = co_await follow_in_fleet(*leader);
    if (leader == nullptr && !has_failed_) co_return true;
  }
  if (!fails_harmlessly()) places_.journal_all();
  co_return true;
}

// Another member may have put one in the item's place since the leader was chosen.
bool WriteBatch::may_have_met_placeholder(const Place& leader) const {
  const auto is_no_number = [](const Call& call) {
    return call->is_error() && call->reply.line.ends_with("non-numeric value");
  };
  return places_.may_hold_placeholder(leader) && !effects().is_changed && std::ranges::any_of(answers_, is_no_number);
}

// Among the places before `end`. Null if there is none, or has_failed_.
base::Task<const Place*> WriteBatch::find_first_holder(const Place* end) {
  for (const Place* place = places_.all().data(); place != end; ++place) {
    const bool is_known = places_.all().size() == 1 || std::exchange(is_at_first_place_, false);
    const Finding finding = co_await inspect(places_, *place, is_known ? Question::none : Question::presence);
    if (finding.failure) {
      places_.count_failure(*place, *finding.failure);
      fail_at(*place, *finding.failure);
    }
    if (has_failed_) co_return nullptr;
    if (finding.may_hold_item) co_return place;
  }
  co_return nullptr;
}

base::Task<const Place*> WriteBatch::find_leader_in_fleet() {
  const std::span<const Place> all = places_.all();
  const Place* holder = co_await find_first_holder(all.data() + all.size());
  if (holder == nullptr) {
    const auto first = std::ranges::find_if(all, [this](const Place& place) { return places_.link(place).is_up(); });
    co_return first == all.end() ? nullptr : &*first;
  }
  // Another member may have made the item at an earlier place, and copied it forward, since that place was asked.
  for (;;) {
    const Place* const earlier = co_await find_first_holder(holder);
    if (earlier == nullptr) co_return holder;
    holder = earlier;
  }
}

// Gives the place at which the commands must run again, if any.
base::Task<const Place*> WriteBatch::follow_in_fleet(const Place& leader) {
  const Effects done = effects();
  // An error, such as a lack of room, may have cost the leader its item.
  const bool is_changed =
      done.is_changed || std::ranges::any_of(answers_, [](const Call& call) { return call->is_error(); });
  if (!is_changed) {
    if (done.new_exptime) {
      const std::optional<Failure> failure = co_await touch_followers(leader, *done.new_exptime);
      if (failure) fail_at(leader, *failure);
    }
    const Call& last = answers_.back();
    if (!says_absent(last) && !is_marked(last->reply)) co_await copy_forward(places_, leader, Question::presence);
    co_return nullptr;
  }

  // An earlier place that is out has not been asked.
  for (const Place* place = places_.all().data(); place != &leader; ++place) {
    if (!places_.link(*place).is_up()) places_.journal(*place);
  }
  // One that has gained an item meanwhile leads from now on. The commands may have run on a copy of that very item, so
  // they run again there. Those that must not are taken to have come before the write that made it.
  const Place* const earlier = co_await find_first_holder(&leader);
  if (earlier != nullptr && may_be_repeated(requests_.front()->command())) {
    co_await delete_from(leader);
    co_return earlier;
  }
  const Place& source = earlier != nullptr ? *earlier : leader;
  for (const Place* place = &source + 1; place != places_.all().data() + places_.all().size(); ++place) {
    const std::optional<Failure> failure = co_await copy_anew(places_, source, *place);
    if (failure) fail_at(*place, *failure);
  }
  is_at_first_place_ = &leader == places_.all().data() && std::ranges::none_of(requests_, [](const Request* each) {
    return each->verb == protocol::Verb::md;
  });
  co_return nullptr;
}

base::Task<> WriteBatch::delete_from(const Place& first) {
  for (const Place* place = &first; place != places_.all().data() + places_.all().size(); ++place) {
    const Call removal = places_.write(*place, protocol::delete_command);
    co_await removal.wait();
    if (!removal->is_accepted()) fail_at(*place, removal->cause());
  }
}

}  // namespace ketamux::pool
