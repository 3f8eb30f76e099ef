#include "proxy/filters/forwarding.h"

#include "proxy/filters/forward.h"
#include "proxy/protocol/cas.h"
#include "proxy/protocol/rewriting.h"

namespace ketamux::filters {
namespace {

using freshness::Backlog;

// Whether it has asked for a change only under a condition, and the local pool has said no. An increment or append that
// finds no item is not among these: the client has meant to change the value, which a far pool may have.
bool is_refused(const Request& write, const Result& result) {
  using enum protocol::Code;
  if (result.failure() == Failure::own_key || write.is_dropped_fill) return true;
  if (result.reply() == nullptr) return false;
  const protocol::Code code = result.reply()->code;
  if (code == exists || code == ex) return true;
  return (code == not_stored || code == ns) && is_storage(write.verb) && fails_harmlessly(write.command());
}

// A miss here says nothing of the far pool's item.
bool has_touched_nothing(const Request& write, const Result& result) {
  const protocol::Reply* const reply = result.reply();
  return (is_lookup(write.verb) || write.verb == protocol::Verb::touch) && write.time >= 0 && reply != nullptr &&
         (reply->is_miss() || reply->code == protocol::Code::not_found);
}

// Nothing if a far pool is to get a delete instead.
std::optional<Backlog::Write> far_form_of(const Request& write, const Result& result, const net::Buffer& body) {
  using enum protocol::Code;
  const protocol::Reply* const reply = result.reply();
  const bool has_won = reply != nullptr && (reply->code == stored || reply->code == hd || reply->code == va);
  if (is_conditional(write.command()) && !has_won) return std::nullopt;
  if (write.effect == protocol::Effect::overwrites && !is_storage(write.verb)) return std::nullopt;
  protocol::Line line;
  const protocol::Command far = for_far_pool(write.command(), line);
  return Backlog::Write{far.verb, far.effect, far.time, std::string(far.line), body.text()};
}

}  // namespace

base::Task<> ForwardedWrites::run(Request& request, Caller& caller, Handler& local,
                                  std::shared_ptr<const FarPools> far) {
  net::Buffer body(memory(), net::Buffer::Use::single_message);
  if (!far->also.empty()) body.append_copy_of(request.data);
  const Result result = co_await Forward(local, request, caller);
  if (result.is_unsent() || is_refused(request, result)) co_return result.pass_on();
  for (const auto& backlog : far->also)
    backlog->add(request.key(), far_form_of(request, result, body), thread_.loop.now());
  for (const auto& backlog : far->invalidate) {
    if (!has_touched_nothing(request, result)) backlog->add(request.key(), std::nullopt, thread_.loop.now());
  }
  result.pass_on();
}

// A flush_all stays here, and so does an mg that at most makes an empty item.
void ForwardingFilter::submit(Request& request, Caller& caller) {
  const bool stays = !request.writes() || request.key().empty() || caller.origin().is_forwarding ||
                     (request.verb == protocol::Verb::mg && !flag_in(request.command(), 'T'));
  stays ? local_.submit(request, caller) : writes_.submit(request, caller, local_, far_);
}

}  // namespace ketamux::filters
