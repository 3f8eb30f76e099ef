#include "proxy/routing/tour.h"

#include <algorithm>
#include <ctime>

#include "proxy/protocol/cas.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::routing {
namespace {

using protocol::Code;
using protocol::Command;
using protocol::Effect;
using protocol::Verb;
using End = StepResult::End;

constexpr uint64_t kNoItemsToken = UINT64_MAX;

bool changes_nothing(Code code) {
  return code == Code::not_stored || code == Code::exists || code == Code::ns || code == Code::ex;
}

}  // namespace

Tour::Tour(PoolLinks& links, Request& request, Caller& caller)
    : links_(links),
      request_(request),
      caller_(caller),
      body_(links.thread().memory, net::Buffer::Use::single_message),
      cas_token_(protocol::parse_digits(cas_token_in(request.command()))),
      scope_(links.snapshot()->history.scope()) {
  body_.take_all(request.data);
  request.settling = true;
}

void Tour::start(std::function<void()> over) {
  const bool is_flush = request_.verb == Verb::flush_all;
  task_.emplace((this->*(is_flush ? &Tour::flush : request_.writes() ? &Tour::write : &Tour::look_up))());
  task_->start([this, over = std::move(over)] {
    end();
    over();
  });
}

// The look at the other places takes no lock, so that readers of a key that is nowhere do not queue up. A write clears
// a source only after the copies have the key, so the second read cannot miss what was there all along.
Task Tour::look_up() {
  find_places();
  withholds_miss_ = std::ranges::count_if(places_.all, [this](const Place& place) { return is_up(place); }) > 1;
  co_await ask_copies();
  if (!std::exchange(withholds_miss_, false) || !(result_.is_miss() || result_.is_hit())) co_return;

  const bool missed = result_.is_miss();
  bool differs = false;
  for (size_t i = answered_by_ + 1; i < places_.all.size() && !differs; ++i) {
    if (!is_up(places_.all[i]) || !(missed || places_.all[i].is_new)) continue;
    Step look;
    send_own(look, places_.all[i], protocol::inspect_command);
    co_await look.ended;
    differs = missed ? look.result.is_hit() : look.result.is_miss();
  }
  if (differs) {
    co_await take_turn();
    if (gives_way_to_new_routes()) co_return;
    co_await settle();
    end_turn();
  }
  if (missed) co_await ask_copies();
}

Task Tour::write() {
  co_await take_turn();
  if (gives_way_to_new_routes()) co_return;
  const bool is_set = request_.effect == Effect::overwrites && is_storage(request_.verb);
  if (!is_set && places_.is_spread()) {
    co_await settle();
    if (cas_token_) co_await carry_cas_token_over();
    if (links_.refresh() != snapshot_->version) {
      result_ = {End::moved};
      co_return;
    }
    co_await clear_sources();
  }
  for (const size_t home : places_.other_homes) journal(home);

  // A copy that fails has the key in its journal, so whatever it did with the command, the next can start afresh.
  bool has_passed_on = false;
  for (size_t copy = 0; copy < places_.copy_count && !has_passed_on; ++copy) co_await lead(copy, has_passed_on);
  if (is_set && result_.end != End::moved) co_await clear_sources();
}

// Runs the command at one copy, and has the later ones follow.
Task Tour::lead(size_t copy, bool& has_passed_on) {
  const Place& leader = places_.all[copy];
  const std::span<const Place> followers = places_.copies().subspan(copy + 1);
  Step command(this);
  send_original(command, leader);
  co_await command.ended;
  result_ = command.result;
  has_passed_on = result_.end != End::failed;
  if (!result_.has_run() || followers.empty() || changes_nothing(result_.code)) co_return;

  Steps writes;
  Item item(links_.thread(), links_.shared().flush_due);
  const bool repeats = request_.effect == Effect::overwrites && !result_.is_error();
  if (request_.effect == Effect::builds_on) {
    Step fetch(&item);
    send_own(fetch, leader, protocol::fetch_command);
    co_await fetch.ended;
    if (fetch.result.end == End::failed) {
      journal(leader.backend);
      has_passed_on = false;
      co_return;
    }
    if (item.took_token()) send_reopen(writes.emplace_back(), leader, item.cas());
  }
  for (const Place& follower : followers) {
    Step& step = writes.emplace_back();
    if (repeats) {
      send_original(step, follower);
    } else if (item.can_be_copied()) {
      send_copy(step, follower, item, false);
    } else {
      send_own(step, follower, protocol::delete_command);
    }
  }
  co_await finish(writes);
}

// With all keys locked, no copy can bring an item from a backend that is not yet flushed to one that is.
Task Tour::flush() {
  co_await take_turn();
  const int64_t delay = request_.time > protocol::kLongestDelay ? request_.time - std::time(nullptr) : request_.time;
  links_.shared().flush_due = delay > 0 ? request_.arrived + std::chrono::seconds(delay) : net::Time::min();

  Steps flushes;
  bool is_served = false;
  for (size_t i = 0; i < snapshot_->backends.size(); ++i) {
    Step& step = flushes.emplace_back(static_cast<Step::Reader*>(this));
    if (const auto failure = links_[i].send_flush(step.prepare(request_.command(), request_, i)))
      step.end({End::failed, *failure});
    is_served = is_served || snapshot_->is_on_ring(i);
  }
  // One that is off the ring gets the flush before it serves again.
  if (is_served) result_ = {End::answered};
  for (Step& step : flushes) {
    co_await step.ended;
    if (!step.result.is_answered() && snapshot_->is_on_ring(step.backend)) result_ = step.result;
  }
}

void Tour::end() {
  end_turn();
  request_.settling = false;
  if (result_.is_answered()) return caller_.release(request_);
  request_.data.clear();
  request_.is_error = false;
  request_.floor = freshness::kNoFloor;
  if (result_.end == End::failed) return caller_.on_failure(request_, result_.failure);
  if (result_.end == End::declined) return caller_.on_declined(request_);
  request_.data.take_all(body_);
  caller_.on_moved(request_);
}

Task Tour::take_turn() {
  Signal granted;
  const auto grant = [&loop = links_.thread().loop, &granted] { loop.post([&granted] { granted.raise(); }); };
  if (!links_.shared().locks.lock(request_.key(), grant)) co_await granted;
  has_lock_ = true;
  for (links_.refresh(); links_.holds_writes(); links_.refresh()) {
    Signal may_go;
    links_.when_writes_may_go([&may_go] { may_go.raise(); });
    co_await may_go;
  }
  find_places();
}

// A key can leave the pool while the tour waits for its turn. What it then stored here could pass for new when the key
// comes back.
bool Tour::gives_way_to_new_routes() {
  if (snapshot_->history.scope() == scope_) return false;
  result_ = {End::moved};
  return true;
}

void Tour::end_turn() {
  if (std::exchange(has_lock_, false)) links_.shared().locks.unlock(request_.key());
}

void Tour::find_places() {
  snapshot_ = links_.snapshot();
  places_ = snapshot_->places_of(request_.key());
}

Task Tour::ask_copies() {
  result_ = {};
  for (answered_by_ = 0; answered_by_ < places_.copy_count; ++answered_by_) {
    Step command(this);
    send_original(command, places_.all[answered_by_]);
    co_await command.ended;
    result_ = command.result;
    if (result_.end != End::failed) co_return;
  }
}

Task Tour::settle() {
  Lacking lacking;
  bool is_found = false;
  for (const Place& copy : places_.copies()) {
    if (!is_up(copy) || (is_found && !copy.is_new)) continue;
    Step look;
    send_own(look, copy, protocol::inspect_command);
    co_await look.ended;
    if (look.result.is_miss()) lacking.push_back(&copy);
    is_found = is_found || look.result.is_hit();
  }
  for (const Place& place : is_found ? places_.copies() : places_.sources()) {
    if (lacking.empty() || copied_token_) co_return;
    if (is_up(place) && !lacking.contains(&place)) co_await copy_from(place, lacking);
  }
}

// The copy is an add, so it cannot replace what another proxy has written meanwhile.
Task Tour::copy_from(const Place& holder, const Lacking& lacking) {
  Item item(links_.thread(), links_.shared().flush_due);
  Step fetch(&item);
  send_own(fetch, holder, protocol::fetch_command);
  co_await fetch.ended;

  Steps writes;
  if (item.took_token() && places_.is_copy(holder.backend)) send_reopen(writes.emplace_back(), holder, item.cas());
  Steps copies;
  if (item.can_be_copied()) {
    for (const Place* copy : lacking) send_copy(copies.emplace_back(), *copy, item, true);
    copied_token_ = protocol::shifted(item.cas(), cas_offset(holder.backend));
  }
  co_await finish(writes);
  for (Step& copy : copies) co_await copy.ended;  // one that was not sent leaves nothing stale
  if (!copied_token_ || links_.refresh() != snapshot_->version) co_return;
  links_[holder.backend].count(stats::Backend::copied_from);
  for (const Place* copy : lacking) links_[copy->backend].count(stats::Backend::copied_to);
}

// A source that still has the item has seen no write since, so a token that it gave out is still good. And no token can
// be one of a copy that was only just made.
Task Tour::carry_cas_token_over() {
  bool is_good = copied_token_ == cas_token_;
  for (const Place& source : places_.sources()) {
    if (is_good || !is_up(source)) continue;
    Step look;
    send_own(look, source, protocol::inspect_command);
    co_await look.ended;
    is_good = look.result.is_hit() && protocol::shifted(look.result.cas, cas_offset(source.backend)) == cas_token_;
  }
  if (copied_token_) cas_token_ = kNoItemsToken;
  if (!is_good || places_.copy_count == 0) co_return;

  Step look;
  send_own(look, places_.all[0], protocol::inspect_command);
  co_await look.ended;
  if (look.result.is_hit()) cas_token_ = protocol::shifted(look.result.cas, cas_offset(look.backend));
}

Task Tour::clear_sources() {
  Steps deletes;
  for (const Place& source : places_.sources()) {
    if (places_.is_copy(source.backend)) continue;
    is_up(source) ? send_own(deletes.emplace_back(), source, protocol::delete_command) : journal(source.backend);
  }
  co_await finish(deletes);
}

// The link journals a write that fails; one that was not sent, or was refused, is left to do here.
Task Tour::finish(Steps& writes) {
  for (Step& step : writes) {
    co_await step.ended;
    if (step.result.end == End::moved || step.result.is_error()) journal(step.backend);
  }
}

void Tour::send(Step& step, const Place& place, const Command& command, const net::Buffer* body, bool is_errand) {
  Request& request = step.prepare(command, request_, place.backend);
  request.is_errand = is_errand;
  if (links_.refresh() != snapshot_->version) return step.end({End::moved});
  Link& link = links_[place.backend];
  if (body != nullptr && body->size() > std::max(links_.thread().memory.free(), net::kLargeBytes)) {
    link.missed(request);
    return step.end({End::failed, Failure::out_of_memory});
  }
  if (body != nullptr) request.data.append_copy_of(*body);
  request.cas_offset = cas_offset(place.backend);
  if (const auto failure = link.send(request, place.floor)) step.end({End::failed, *failure});
}

void Tour::send_original(Step& step, const Place& place) {
  protocol::Line line;
  Command command = request_.command();
  if (cas_token_) command = with_cas_token(command, protocol::shifted(*cas_token_, -cas_offset(place.backend)), line);
  send(step, place, command, &body_, false);
}

void Tour::send_copy(Step& step, const Place& place, const Item& item, bool only_if_absent) {
  protocol::Line line;
  send(step, place, item.store_command(request_.key(), only_if_absent, line), &item.value(), false);
}

void Tour::send_own(Step& step, const Place& place, Command (*make)(std::string_view, protocol::Line&)) {
  protocol::Line line;
  const Command command = make(request_.key(), line);
  send(step, place, command, nullptr, command.effect == Effect::reads);
}

void Tour::send_reopen(Step& step, const Place& place, uint64_t cas) {
  protocol::Line line;
  send(step, place, protocol::reopen_command(request_.key(), cas, line), nullptr, false);
}

bool Tour::has_room_for(const protocol::Reply& start, size_t length) {
  return caller_.has_room_for(request_, start, length);
}

void Tour::read(const Request& step, const protocol::Reply& reply, net::Inbox& source) {
  if ((withholds_miss_ && reply.is_miss()) || reply.code == Code::ok) return;
  request_.data.clear();
  request_.is_error = false;
  request_.floor = step.floor;
  request_.cas_offset = step.cas_offset;
  caller_.keep_reply(request_, reply, source);
}

}  // namespace ketamux::routing
