// What a place's answer to a write says of the item.
#pragma once

#include "proxy/backend/call.h"
#include "proxy/protocol/cas.h"

namespace ketamux::pool {

inline bool says_absent(const protocol::Reply& reply) {
  return reply.is_miss() || reply.code == protocol::Code::not_found || reply.code == protocol::Code::nf;
}
inline bool says_absent(const backend::Call& call) { return call->is_answered() && says_absent(call->reply); }

// Of the places' replies to a set or delete, the client gets the first of the highest merit.
inline int merit_of(const protocol::Reply& reply) {
  if (reply.code == protocol::Code::error) return 2;
  return says_absent(reply) ? 3 : 4;
}

// The server would not have understood the command, so it was not sent. That is an answer, not a fault of the place.
inline bool is_unsupported(const backend::Call& call) { return call->failure == Failure::unsupported; }

inline bool is_refused(const backend::Call& call) {
  using protocol::Code;
  const Code code = call->reply.code;
  return is_unsupported(call) || code == Code::not_stored || code == Code::exists || code == Code::ns ||
         code == Code::ex;
}

inline bool may_store(const Request* request) {
  return request->verb != protocol::Verb::touch && !is_lookup(request->verb);
}

// An mg that creates its item hands out the token to recache it.
inline bool has_changed_item(const Request& request, const backend::Call& answer) {
  if (may_store(&request)) return answer->is_accepted() && !is_refused(answer) && !says_absent(answer);
  return request.verb == protocol::Verb::mg && answer->is_hit() && answer->reply.flag('W');
}

inline bool has_touched_item(const Request& request, const backend::Call& answer) {
  const bool touches =
      request.verb == protocol::Verb::mg ? flag_in(request.command(), 'T').has_value() : !may_store(&request);
  return touches && answer->has_run() && !answer->is_error() && !says_absent(answer);
}

}  // namespace ketamux::pool
