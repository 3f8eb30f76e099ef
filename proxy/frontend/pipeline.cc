#include "proxy/frontend/pipeline.h"

#include "proxy/frontend/rendering.h"
#include "proxy/protocol/answers.h"

namespace ketamux::frontend {
namespace {

using protocol::Code;
using protocol::Verb;

[[gnu::noinline]] void write_error(Request& request, std::string_view line) {
  request.is_error = true;
  render_error(request, line, request.data);
}

}  // namespace

[[gnu::noinline, gnu::flatten]] bool Pipeline::is_blocked(const protocol::Command& command, HashedKey key) {
  const bool writes = command.effect != protocol::Effect::reads;
  if (order_.could_overtake(key, writes, context_.router.config_number()) || (writes && values_.may_refetch(key)))
    return has_blocked_command_ = true;
  return false;
}

Request& Pipeline::add(Request::Ptr request) {
  if (is_lookup(request->verb)) values_.begin_lookup(*request);
  if (request->writes()) order_.begin_write(*request);
  return replies_.push(std::move(request));
}

void Pipeline::submit(Request::Ptr request) { route(add(std::move(request))); }

void Pipeline::submit_flush(Request::Ptr request, Handler& pool) { pool.submit(add(std::move(request)), *this); }

void Pipeline::refuse(Request::Ptr request, std::string_view line) {
  Request& refused = add(std::move(request));
  write_error(refused, line);
  finish(refused);
}

void Pipeline::add_answer(std::string_view answer) {
  Request& request = add(make_request({}, HashedKey(std::string_view())));
  replies_.buffer_for(request).append(answer);
  finish(request);
}

void Pipeline::route(Request& request) {
  if (is_lookup(request.verb) ? values_.expects_bulky_value(request) : request.data.size() >= kBulkyBytes)
    mark_as_bulky(request);
  listener_.submit(request, *this);
}

// That sends it by another connection, so it is done only where its order does not matter.
[[gnu::noinline]] void Pipeline::mark_as_bulky(Request& request) {
  request.is_bulky = !has_conflict(request);
  if (request.is_bulky) on_aside(request);
}

void Pipeline::on_slow_path(Request& request, size_t bytes) {
  replies_.charge(request, bytes);
  context_.slow_path_bytes += bytes;
  if (!std::exchange(request.is_on_slow_path, true)) order_.enter_slow_path(request);
}

void Pipeline::on_aside(Request& request) {
  if (std::exchange(request.is_on_slow_path, true)) order_.leave_slow_path(request);
  request.is_aside = true;
  order_.enter_slow_path(request);
}

void Pipeline::leave_slow_path(Request& request) {
  context_.slow_path_bytes -= replies_.discharge(request);
  order_.leave_slow_path(request);
  request.is_on_slow_path = request.is_aside = request.is_bulky = false;
  if (std::exchange(has_blocked_command_, false)) context_.thread.loop.flush_later(client_);
}

void Pipeline::on_moved(Request& request) {
  leave_slow_path(request);
  const std::string_view refusal = later_refusal(request);
  if (refusal.empty()) return route(request);
  request.data.clear();
  write_error(request, refusal);
  finish(request);
}

bool Pipeline::drops(Request& request) {
  if (!abandoned_) return false;
  context_.counters.add(stats::Proxy::dropped_requests);
  request.data.clear();
  finish(request);
  return true;
}

[[gnu::flatten]] bool Pipeline::has_room_for(Request& request, const protocol::Reply& start, size_t length) {
  if (!is_lookup(request.verb)) return true;
  values_.note_value(request, length);
  return !abandoned_ && (may_keep(length) || values_.may_overdraw(request, start, length));
}

[[gnu::noinline]] void Pipeline::fail_for_lack_of_room(Request& request) {
  on_failure(request, Failure::out_of_memory);
}

[[gnu::noinline]] void Pipeline::on_declined(Request& request) {
  if (drops(request)) return;
  if (request.is_on_slow_path) leave_slow_path(request);
  if (!values_.defer(request)) return fail_for_lack_of_room(request);
  context_.counters.add(stats::Proxy::refetches);
  context_.thread.loop.flush_later(client_);
}

bool Pipeline::refetch() {
  Request& request = values_.first_deferred();
  if (!values_.has_room_to_refetch(request)) return !replies_.is_awaited_now(request);
  if (request.is_ordered() && order_.could_overtake(request.hashed_key(), false, context_.router.config_number()))
    return has_blocked_command_ = true;
  values_.end_deferral(request);
  if (request.writes()) request.is_sent_again = true;
  route(request);
  context_.thread.loop.flush_later(client_);  // for the next one
  return true;
}

void Pipeline::abandon() {
  abandoned_ = true;
  while (values_.has_deferred()) {
    Request& request = values_.first_deferred();
    values_.end_deferral(request);
    drops(request);
  }
  replies_.output().clear();
}

[[gnu::flatten]] bool Pipeline::takes_small_hit(Request& request, const protocol::Reply& reply, net::Duration wait) {
  const std::string_view bytes = reply.bytes();
  if (request.verb != Verb::get || request.is_bulky || !request.prefix().empty() || abandoned_ ||
      context_.recorder.wants(request, wait, 0) || !may_keep(bytes.size()))
    return false;
  values_.note_small_value(request, bytes.size());
  context_.counters.add(stats::Proxy::get_hits);
  &request == replies_.front() ? replies_.output().append(bytes) : request.data.assign(bytes);
  finish(request);
  return true;
}

[[gnu::flatten]] void Pipeline::on_reply(Request& request, const protocol::Reply& reply, net::Inbox& input) {
  if (request.follows_deferred && ValueBudget::prepare_repeat(request, reply)) return on_declined(request);
  // A gat that is sent again has touched an item already, so it must not say that there was none.
  if (request.is_sent_again && request.writes() && reply.is_miss()) return fail_for_lack_of_room(request);
  if (context_.recorder.wants(request, context_.thread.loop.now() - request.arrived, body_bytes(request, reply)))
    context_.recorder.record_reply(client_, listener_, request, reply);
  if (request.oversized) {
    write_error(request, protocol::answer::kTooLarge);
  } else if (reply.code == Code::error) {
    write_error(request, reply.bytes());
  } else {
    if (is_lookup(request.verb))
      context_.counters.add(reply.is_miss() ? stats::Proxy::get_misses : stats::Proxy::get_hits);
    if (is_lookup(request.verb) && reply.is_miss()) context_.misses.add(request.miss_cause);
    if (reply.is_miss()) values_.note_miss();
    render_reply(request, reply, input, replies_.buffer_for(request));
  }
  finish(request);
}

void Pipeline::on_failure(Request& request, Failure failure) {
  context_.counters.add(stats::Proxy::failed_requests);
  if (is_lookup(request.verb)) context_.misses.add(miss_by(failure));
  context_.recorder.record_failure(client_, listener_, request, failure);
  request.data.clear();
  const bool can_miss = is_lookup(request.verb) || request.verb == Verb::me;
  protocol::Line line;
  if (request.oversized) {
    write_error(request, protocol::answer::kTooLarge);
  } else if (!can_miss || !request.fails_as_miss) {
    const filters::Destination* const pool = listener_.destination_of(request.client_key());
    line << "SERVER_ERROR " << meaning_of(failure).reason;
    if (pool != nullptr && pool->settings->on_failure == conf::OnFailure::rehash && request.verb != Verb::flush_all)
      line << outlook_with_rehash(failure);
    write_error(request, (line << protocol::kCrlf).view());
  } else {
    render_miss(request, replies_.buffer_for(request));
  }
  finish(request);
}

void Pipeline::finish(Request& request) {
  if (request.is_on_slow_path) leave_slow_path(request);
  if (request.writes()) {
    order_.end_write(request);
    pool::WriteTally& tally = context_.router.write_tally();
    request.verb == Verb::flush_all ? tally.count_flush() : tally.count_write(request.hash);
  }
  if (is_lookup(request.verb)) values_.end_lookup();
  if (replies_.finish(request)) context_.thread.loop.flush_later(client_);
}

}  // namespace ketamux::frontend
