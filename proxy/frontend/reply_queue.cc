#include "proxy/frontend/reply_queue.h"

#include "proxy/frontend/rendering.h"
#include "proxy/protocol/answers.h"

namespace ketamux::frontend {
namespace {

using protocol::Code;
using protocol::Quiet;
using protocol::Verb;

// Past this much in outstanding values, some may have to be fetched again.
constexpr size_t kAtRisk = size_t{1} << 20;

// A client that has had so many bulky values in a row is taken to ask for more.
constexpr uint32_t kBulkyHabit = 2;

// A flush has the empty key, which stands for all.
bool is_about(HashedKey key, const Request& request) {
  return key == request.hashed_key() || key.text.empty() || request.verb == Verb::flush_all;
}

// Whether asking again later gives what the client should see.
bool can_repeat(const Request& request, const protocol::Reply& start) {
  if (request.verb == Verb::mg && start.flag('W')) return false;  // memcached hands out that token once
  for (const Request* later = &request; later != nullptr; later = later->next_of_requester) {
    if (changes_value(later->verb, later->effect, later->time) && is_about(later->hashed_key(), request)) return false;
  }
  return true;
}

}  // namespace

ReplyQueue::ReplyQueue(Context& context, filters::Listener& listener, Owner& owner)
    : context_(context),
      listener_(listener),
      owner_(owner),
      output_(context.thread.memory, net::Buffer::Use::stream),
      first_error_(context.thread.memory, net::Buffer::Use::single_message) {}

ReplyQueue::~ReplyQueue() {
  while (!empty()) context_.thread.memory.discharge(Request::Ptr(&requests_.pop())->slow_path_bytes);
}

Request& ReplyQueue::add(Request::Ptr request) {
  request->held_bytes = static_cast<uint32_t>(request->footprint() + request->data.size());
  held_bytes_ += request->held_bytes;
  if (is_lookup(request->verb)) {
    ++lookups_;
    if (request->time < 0) expect_value(kAtRisk);  // it expires its item, so there is no second try
  }
  if (request->writes()) request->verb == Verb::flush_all ? ++flushes_ : ++open(request->hash).writes;
  ++requests_so_far_;
  requests_.push(*request);
  return *request.release();
}

void ReplyQueue::submit(Request::Ptr request) { route(add(std::move(request))); }

void ReplyQueue::submit_flush(Request::Ptr request, Handler& pool) { pool.submit(add(std::move(request)), *this); }

void ReplyQueue::route(Request& request) {
  const bool is_bulky = is_lookup(request.verb) ? bulky_values_ >= kBulkyHabit || context_.bulky_keys.has(request.hash)
                                                : request.data.size() >= kBulkyBytes;
  if (is_bulky) step_aside_if_free(request);
  listener_.submit(request, *this);
}

[[gnu::noinline]] void ReplyQueue::step_aside_if_free(Request& request) {
  request.is_bulky = !has_conflict(request);
  if (request.is_bulky) on_aside(request);
}

void ReplyQueue::on_slow_path(Request& request, size_t bytes) {
  request.slow_path_bytes += static_cast<uint32_t>(bytes);
  context_.thread.memory.charge(bytes);
  context_.slow_path_bytes += bytes;
  held_bytes_ += bytes;
  if (std::exchange(request.is_on_slow_path, true)) return;
  request.writes() ? ++writes_on_slow_path_ : ++open(request.hash).reads_on_slow_path;
}

void ReplyQueue::on_aside(Request& request) {
  request.is_aside = true;
  on_slow_path(request, 0);
}

void ReplyQueue::leave_slow_path(Request& request) {
  const size_t bytes = std::exchange(request.slow_path_bytes, 0);
  context_.thread.memory.discharge(bytes);
  context_.slow_path_bytes -= bytes;
  held_bytes_ -= bytes;
  request.is_on_slow_path = request.is_aside = request.is_bulky = false;
  request.writes() ? --writes_on_slow_path_ : --open(request.hash).reads_on_slow_path;
  if (std::exchange(is_awaited_by_command_, false)) context_.thread.loop.flush_later(owner_);
}

void ReplyQueue::end_write(const Request& request) {
  if (request.verb == Verb::flush_all) {
    --flushes_;
    return context_.router.write_tally().count_flush();
  }
  --open(request.hash).writes;
  context_.router.write_tally().count_write(request.hash);
}

void ReplyQueue::on_moved(Request& request) {
  leave_slow_path(request);
  route(request);
}

bool ReplyQueue::drops(Request& request) {
  if (!abandoned_) return false;
  context_.counters.add(stats::Proxy::dropped_requests);
  request.data.clear();
  finish(request);
  return true;
}

void ReplyQueue::refuse(Request::Ptr request, std::string_view line) {
  Request& refused = add(std::move(request));
  write_error(refused, line);
  finish(refused);
}

[[gnu::noinline]] bool ReplyQueue::find_conflict(const protocol::Command& command, HashedKey key) const {
  const bool writes = command.effect != protocol::Effect::reads;
  const bool guards_lookups =
      changes_value(command.verb, command.effect, command.time) && lookups_ * expected_value_ >= kAtRisk;
  const bool may_overtake = key.text.empty() || (writes_on_slow_path_ != 0 && may_have_write_of(key.hash)) ||
                            (writes && open(key.hash).reads_on_slow_path != 0);
  if (!may_overtake && !guards_lookups) return false;
  const auto is_overtaken = [&](const Request& earlier) {
    if (!writes || !earlier.writes()) return writes || earlier.writes();
    // Else it joins the same queue.
    return key.text.empty() || earlier.is_aside || earlier.config_number != context_.router.config_number();
  };
  for (const Request* request = requests_.front(); request != nullptr; request = request->next_of_requester) {
    if (!is_about(key, *request)) continue;
    if ((request->is_on_slow_path && is_overtaken(*request)) ||
        (guards_lookups && is_lookup(request->verb) && !request->done))
      return is_awaited_by_command_ = true;
  }
  return false;
}

bool ReplyQueue::has_conflict(const Request& request) const {
  if (!request.writes() && !may_have_write_of(request.hash)) return false;
  for (const Request* other = requests_.front(); other != nullptr; other = other->next_of_requester) {
    if (other != &request && !other->done && (other->writes() || request.writes()) &&
        is_about(request.hashed_key(), *other))
      return true;
  }
  return false;
}

[[gnu::flatten]] bool ReplyQueue::has_room_for(Request& request, const protocol::Reply& start, size_t length) {
  if (!is_lookup(request.verb)) return true;
  if (length > kLeastExpected || expected_value_ != kLeastExpected || request.is_bulky) note_value(request, length);
  if (abandoned_) return false;
  return allowance::may_keep(context_.thread.memory, bytes_held(), length) || can_overdraw(request, start, length);
}

[[gnu::noinline]] void ReplyQueue::note_value(const Request& request, size_t length) {
  expect_value(length);
  bulky_values_ = length >= kBulkyBytes ? std::min(bulky_values_ + 1, kBulkyHabit) : 0;
  context_.bulky_keys.note(request.hash, length >= kBulkyBytes);
}

[[gnu::noinline]] bool ReplyQueue::can_overdraw(Request& request, const protocol::Reply& start, size_t length) {
  const bool repeatable = can_repeat(request, start);
  if ((is_awaited_now(request) || !repeatable) && allowance::admits(context_.thread.memory, length)) return true;
  request.put_off_bytes = repeatable ? static_cast<uint32_t>(length) : 0;
  return false;
}

void ReplyQueue::on_declined(Request& request) {
  if (drops(request)) return;
  if (request.is_on_slow_path) leave_slow_path(request);
  if (request.put_off_bytes == 0) return on_failure(request, Failure::out_of_memory);
  context_.counters.add(stats::Proxy::refetches);
  request.is_put_off = true;
  ++put_off_;
  context_.thread.loop.flush_later(owner_);
}

bool ReplyQueue::refetch() {
  const base::MemoryPool& pool = context_.thread.memory;
  size_t planned = output_.size();
  for (Request* request = requests_.front(); request != nullptr; request = request->next_of_requester) {
    planned += request->done ? request->held_bytes : std::max<size_t>(request->put_off_bytes, expected_value_);
    if (!request->is_put_off) continue;
    if (is_awaited_now(*request)) {
      if (!allowance::admits(pool, request->put_off_bytes)) return false;
    } else if (planned > allowance::window(pool) || !allowance::may_keep(pool, bytes_held(), request->put_off_bytes)) {
      break;
    }
    clear_put_off(*request);
    route(*request);
    context_.thread.loop.flush_later(owner_);  // for the next one: this may already have left the queue
    break;
  }
  return true;
}

void ReplyQueue::clear_put_off(Request& request) {
  request.is_put_off = false;
  request.put_off_bytes = 0;
  request.floor = request.cas_offset = 0;
  --put_off_;
}

void ReplyQueue::abandon() {
  abandoned_ = true;
  while (put_off_ != 0) {
    Request* request = requests_.front();
    while (!request->is_put_off) request = request->next_of_requester;
    clear_put_off(*request);
    drops(*request);
  }
  output_.clear();
}

void ReplyQueue::add_answer(std::string_view answer) {
  Request& request = add(make_request({}, HashedKey("")));
  buffer_for(request).append(answer);
  finish(request);
}

// A reply whose turn has come is copied only once.
net::Buffer& ReplyQueue::buffer_for(Request& request) { return &request == requests_.front() ? output_ : request.data; }

[[gnu::flatten]] bool ReplyQueue::takes_small_hit(Request& request, const protocol::Reply& reply, net::Duration wait) {
  const std::string_view bytes = reply.bytes();
  if (request.verb != Verb::get || request.is_bulky || abandoned_ || context_.watch.wants(request, wait, 0) ||
      !allowance::may_keep(context_.thread.memory, bytes_held(), bytes.size()))
    return false;
  if (expected_value_ != kLeastExpected) note_value(request, bytes.size());
  context_.counters.add(stats::Proxy::get_hits);
  &request == requests_.front() ? output_.append(bytes) : request.data.assign(bytes);
  finish(request);
  return true;
}

[[gnu::flatten]] void ReplyQueue::on_reply(Request& request, const protocol::Reply& reply, net::Inbox& input) {
  if (context_.watch.wants(request, context_.thread.loop.now() - request.arrived, body_bytes(request, reply)))
    context_.watch.see_reply(owner_, listener_, request, reply);
  if (request.oversized) {
    write_error(request, protocol::answer::kTooLarge);
  } else if (reply.code == Code::error) {
    write_error(request, reply.bytes());
  } else {
    if (is_lookup(request.verb))
      context_.counters.add(reply.is_miss() ? stats::Proxy::get_misses : stats::Proxy::get_hits);
    if (is_lookup(request.verb) && reply.is_miss()) context_.misses.add(request.miss_cause);
    if (reply.is_miss()) expect_value(0);
    render_reply(request, reply, input, buffer_for(request));
  }
  finish(request);
}

void ReplyQueue::on_failure(Request& request, Failure failure) {
  context_.counters.add(stats::Proxy::failed_requests);
  if (is_lookup(request.verb)) context_.misses.add(miss_by(failure));
  context_.watch.see_failure(owner_, listener_, request, failure);
  request.data.clear();
  const bool can_miss = is_lookup(request.verb) || request.verb == Verb::me;
  protocol::Line line;
  if (request.oversized) {
    write_error(request, protocol::answer::kTooLarge);
  } else if (!can_miss || !request.fails_as_miss) {
    write_error(request, (line << "SERVER_ERROR " << meaning_of(failure).reason << protocol::kCrlf).view());
  } else {
    render_miss(request, buffer_for(request));
  }
  finish(request);
}

[[gnu::noinline]] void ReplyQueue::write_error(Request& request, std::string_view line) {
  request.is_error = true;
  render_error(request, line, request.data);
}

void ReplyQueue::finish(Request& request) {
  assert(!request.done);
  request.done = true;
  if (request.is_on_slow_path) leave_slow_path(request);
  if (request.writes()) end_write(request);
  if (is_lookup(request.verb)) --lookups_;
  held_bytes_ -= std::exchange(request.held_bytes, static_cast<uint32_t>(request.footprint() + request.data.size()));
  held_bytes_ += request.held_bytes;
  if (&request != requests_.front()) return;
  do {
    deliver(*Request::Ptr(&requests_.pop()));
  } while (!empty() && requests_.front()->done);
  context_.thread.loop.flush_later(owner_);
}

void ReplyQueue::deliver(Request& request) {
  held_bytes_ -= request.held_bytes;
  last_arrival_ = request.arrived;
  if (request.is_error || !first_error_.empty() || request.binary.is_set || !is_retrieval(request.verb))
    return deliver_any(request);
  output_.take_all(request.data);
  if (request.ends_command) output_.append(protocol::answer::kEnd);
}

// A command ends in its first error, if it had one. So a multi-get keeps its hits, with the error in place of END.
[[gnu::noinline, gnu::flatten]] void ReplyQueue::deliver_any(Request& request) {
  if (!request.is_error) {
    output_.take_all(request.data);
  } else if (first_error_.empty()) {
    first_error_.take_all(request.data);
  }
  if (!request.ends_command) return;

  if (request.quiet == Quiet::noreply) {
    first_error_.clear();
  } else if (!first_error_.empty()) {
    output_.take_all(first_error_);
  } else {
    render_ending(request, output_);
  }
}

}  // namespace ketamux::frontend
