#include "proxy/frontend/reply_queue.h"

#include "proxy/frontend/rendering.h"
#include "proxy/protocol/answers.h"

namespace ketamux::frontend {

ReplyQueue::~ReplyQueue() {
  while (!empty()) discharge(*Request::Ptr(&requests_.pop()));
}

Request& ReplyQueue::push(Request::Ptr request) {
  request->held_bytes = static_cast<uint32_t>(request->footprint() + request->data.size());
  held_bytes_ += request->held_bytes;
  ++requests_so_far_;
  requests_.push(*request);
  return *request.release();
}

void ReplyQueue::charge(Request& request, size_t bytes) {
  request.slow_path_bytes += static_cast<uint32_t>(bytes);
  output_.pool().charge(bytes);
  held_bytes_ += bytes;
}

size_t ReplyQueue::discharge(Request& request) {
  const size_t bytes = std::exchange(request.slow_path_bytes, 0);
  output_.pool().discharge(bytes);
  held_bytes_ -= bytes;
  return bytes;
}

bool ReplyQueue::finish(Request& request) {
  assert(!request.done);
  request.done = true;
  if (&request != front()) {
    held_bytes_ -= std::exchange(request.held_bytes, static_cast<uint32_t>(request.footprint() + request.data.size()));
    held_bytes_ += request.held_bytes;
    return false;
  }
  do {
    deliver(*Request::Ptr(&requests_.pop()));
  } while (!empty() && front()->done);
  return true;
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

  if (request.quiet == protocol::Quiet::noreply) {
    first_error_.clear();
  } else if (!first_error_.empty()) {
    output_.take_all(first_error_);
  } else {
    render_ending(request, output_);
  }
}

}  // namespace ketamux::frontend
