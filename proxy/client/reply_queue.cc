#include "proxy/client/reply_queue.h"

#include "proxy/protocol/answers.h"
#include "proxy/protocol/meta_reply.h"

namespace ketamux::client {
namespace {

using protocol::Code;
using protocol::Quiet;
using protocol::Verb;

// Past this much in outstanding values, some may have to be fetched again.
constexpr size_t kAtRisk = size_t{1} << 20;

// A flush has the empty key, which stands for all.
bool is_about(std::string_view key, const Request& request) { return key.empty() || key == request.key(); }

// Whether asking again later gives what the client should see.
bool can_repeat(const Request& request, const protocol::Reply& start) {
  if (request.verb == Verb::mg && start.flag('W')) return false;  // memcached hands out that token once
  for (const Request* later = &request; later != nullptr; later = later->next_of_requester) {
    if (changes_value(later->verb, later->effect, later->time) && is_about(later->key(), request)) return false;
  }
  return true;
}

}  // namespace

ReplyQueue::ReplyQueue(Context& context, net::Flusher& owner)
    : context_(context),
      owner_(owner),
      output_(context.thread.memory, net::Buffer::Use::stream),
      first_error_(context.thread.memory, net::Buffer::Use::single_message) {}

ReplyQueue::~ReplyQueue() {
  while (!empty()) Request::Release()(&requests_.pop());
}

Request& ReplyQueue::add(Request::Ptr request) {
  request->held_bytes = static_cast<uint32_t>(request->footprint() + request->data.size());
  held_bytes_ += request->held_bytes;
  if (is_lookup(request->verb)) {
    ++lookups_;
    if (request->time < 0) expect_value(kAtRisk);  // it expires its item, so there is no second try
  }
  requests_.push(*request);
  return *request.release();
}

void ReplyQueue::submit(Request::Ptr request) { route(add(std::move(request))); }

void ReplyQueue::route(Request& request) {
  if (const auto failure = context_.router.route(request)) return on_failure(request, *failure);
  if (request.settling) may_be_settling_ = true;
}

void ReplyQueue::submit_flush(Request::Ptr request, size_t backend) {
  Request& flush = add(std::move(request));
  const auto failure = context_.router.route_flush(backend, flush);
  if (failure) context_.router.is_stood_in_for(backend) ? finish(flush) : on_failure(flush, *failure);
}

bool ReplyQueue::find_conflict(std::string_view key, bool spoils_lookups) {
  const bool guards_lookups = spoils_lookups && lookups_ * expected_value_ >= kAtRisk;
  if (!may_be_settling_ && !guards_lookups) return false;
  bool any_settling = false;
  for (const Request* request = requests_.front(); request != nullptr; request = request->next_of_requester) {
    any_settling = any_settling || request->settling;
    const bool is_open = request->settling || (guards_lookups && is_lookup(request->verb) && !request->done);
    if (is_open && is_about(key, *request)) return true;
  }
  may_be_settling_ = any_settling;
  return false;
}

bool ReplyQueue::has_room_for(Request& request, const protocol::Reply& start, size_t length) {
  if (!is_lookup(request.verb)) return true;
  expect_value(length);
  if (abandoned_) return false;
  return allowance::may_keep(context_.thread.memory, bytes_held(), length) || can_overdraw(request, start, length);
}

bool ReplyQueue::can_overdraw(Request& request, const protocol::Reply& start, size_t length) {
  const bool repeatable = can_repeat(request, start);
  if ((is_awaited_now(request) || !repeatable) && allowance::admits(context_.thread.memory, length)) return true;
  if (repeatable) request.put_off_bytes = static_cast<uint32_t>(length);
  return false;
}

void ReplyQueue::on_declined(Request& request) {
  if (abandoned_) return finish(request);
  if (request.put_off_bytes == 0) return on_failure(request, Failure::out_of_memory);
  context_.counters.add(stats::Proxy::refetches);
  ++put_off_;
  context_.thread.loop.flush_later(owner_);
}

bool ReplyQueue::refetch() {
  const net::MemoryPool& pool = context_.thread.memory;
  size_t planned = output_.size();
  for (Request* request = requests_.front(); request != nullptr; request = request->next_of_requester) {
    planned += request->done ? request->held_bytes : std::max<size_t>(request->put_off_bytes, expected_value_);
    if (request->put_off_bytes == 0) continue;
    if (is_awaited_now(*request)) {
      if (!allowance::admits(pool, request->put_off_bytes)) return false;
    } else if (planned > allowance::window(pool) || !allowance::may_keep(pool, bytes_held(), request->put_off_bytes)) {
      break;
    }
    take_up(*request);
    route(*request);
    context_.thread.loop.flush_later(owner_);  // for the next one: this may already have left the queue
    break;
  }
  return true;
}

void ReplyQueue::take_up(Request& request) {
  request.put_off_bytes = 0;
  request.floor = freshness::kNoFloor;
  --put_off_;
}

void ReplyQueue::abandon() {
  abandoned_ = true;
  while (put_off_ != 0) {
    Request* request = requests_.front();
    while (request->put_off_bytes == 0) request = request->next_of_requester;
    take_up(*request);
    finish(*request);
  }
  output_.clear();
}

void ReplyQueue::add_answer(std::string_view answer) {
  Request& request = add(make_request({}, ""));
  place_for(request).append(answer);
  finish(request);
}

// A reply whose turn has come is copied only once.
net::Buffer& ReplyQueue::place_for(Request& request) { return &request == requests_.front() ? output_ : request.data; }

void ReplyQueue::on_reply(Request& request, const protocol::Reply& reply, net::Inbox& source) {
  if (request.oversized) {
    write_error(request, protocol::answer::kTooLarge);
  } else if (reply.code == Code::error) {
    write_error(request, reply.bytes());
  } else {
    if (is_lookup(request.verb))
      context_.counters.add(reply.is_miss() ? stats::Proxy::get_misses : stats::Proxy::get_hits);
    if (reply.is_miss()) expect_value(0);
    write_reply(request, reply, source);
  }
  finish(request);
}

void ReplyQueue::write_reply(Request& request, const protocol::Reply& reply, net::Inbox& source) {
  if (is_hidden(request.verb, request.quiet, reply.code)) return;
  if (has_meta_flags(request.verb)) {
    protocol::Line line;
    write_meta_line(reply, request.echo(), line);
    place_for(request).append(line.view());
    source.move_to(place_for(request), reply.body);
  } else if (request.floor != freshness::kNoFloor && request.verb == Verb::get && reply.code == Code::value) {
    place_for(request).append(reply.line.substr(0, reply.line.rfind(' ')));  // the client did not ask for the CAS
    place_for(request).append(protocol::kCrlf);
    source.move_to(place_for(request), reply.body);
  } else if (reply.code != Code::end && reply.code != Code::ok) {  // deliver() ends a command of several requests
    source.move_to(place_for(request), reply.bytes());
  }
}

void ReplyQueue::on_failure(Request& request, Failure failure) {
  context_.counters.add(stats::Proxy::failed_requests);
  request.data.clear();
  const bool can_miss = is_lookup(request.verb) || request.verb == Verb::me;
  protocol::Line line;
  if (request.oversized) {
    write_error(request, protocol::answer::kTooLarge);
  } else if (!can_miss || context_.router.config().pool.read_errors == conf::ReadErrors::error) {
    write_error(request, (line << "SERVER_ERROR " << meaning_of(failure).reason << protocol::kCrlf).view());
  } else if (!is_retrieval(request.verb) && !is_hidden(request.verb, request.quiet, Code::en)) {
    write_meta_line(protocol::kMetaMiss, request.echo(), line);
    place_for(request).append(line.view());
  }
  finish(request);
}

void ReplyQueue::write_error(Request& request, std::string_view line) {
  request.is_error = true;
  request.data.append(line);
}

void ReplyQueue::finish(Request& request) {
  request.done = true;
  if (is_lookup(request.verb)) --lookups_;
  held_bytes_ -= std::exchange(request.held_bytes, static_cast<uint32_t>(request.footprint() + request.data.size()));
  held_bytes_ += request.held_bytes;
  if (&request != requests_.front()) return;
  do {
    deliver(*Request::Ptr(&requests_.pop()));
  } while (!empty() && requests_.front()->done);
  context_.thread.loop.flush_later(owner_);
}

// A command ends in its first error, if it had one. So a multi-get keeps its hits, with the error in place of END.
void ReplyQueue::deliver(Request& request) {
  held_bytes_ -= request.held_bytes;
  last_arrival_ = request.arrived;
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
  } else if (is_retrieval(request.verb)) {
    output_.append(protocol::answer::kEnd);
  } else if (request.verb == Verb::flush_all) {
    output_.append(protocol::answer::kOk);
  }
}

}  // namespace ketamux::client
