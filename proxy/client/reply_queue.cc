#include "proxy/client/reply_queue.h"

#include "proxy/protocol/answers.h"
#include "proxy/protocol/meta_reply.h"

namespace ketamux::client {
namespace {

using protocol::Code;
using protocol::Quiet;
using protocol::Verb;

constexpr size_t kMostRequests = 1024;
constexpr size_t kMostBytes = size_t{4} << 20;

}  // namespace

ReplyQueue::ReplyQueue(Context& context, net::Flusher& owner)
    : context_(context),
      owner_(owner),
      output_(context.thread.memory, net::Buffer::Use::stream),
      first_error_(context.thread.memory, net::Buffer::Use::single_message) {}

ReplyQueue::~ReplyQueue() {
  while (!empty()) Request::Release()(&requests_.pop());
}

bool ReplyQueue::has_room() const {
  return requests_.size() < kMostRequests && held_bytes_ + output_.size() < kMostBytes;
}

Request& ReplyQueue::add(Request::Ptr request) {
  request->held_bytes = static_cast<uint32_t>(request->data.size());
  held_bytes_ += request->held_bytes;
  requests_.push(*request);
  return *request.release();
}

void ReplyQueue::add_answer(std::string_view answer) {
  Request& request = add(Request::make(context_.thread.memory, {}, "", *this));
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
    write_meta_line({Code::en, "EN"}, request.echo(), line);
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
  held_bytes_ += request.data.size() - request.held_bytes;
  request.held_bytes = static_cast<uint32_t>(request.data.size());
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
