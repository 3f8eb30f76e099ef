#include "proxy/frontend/request_recorder.h"

#include "proxy/protocol/cas.h"

namespace ketamux::frontend {
namespace {

std::string_view result_of(const Request& request, protocol::Code code) {
  using enum protocol::Code;
  const bool looks = is_lookup(request.verb) || request.verb == protocol::Verb::me;
  switch (code) {
    case end:
    case en: return "miss";
    case stored: return "stored";
    case not_stored:
    case ns: return "not_stored";
    case exists:
    case ex: return "exists";
    case not_found:
    case nf: return "not_found";
    case deleted: return "deleted";
    case touched: return "touched";
    case error: return "error";
    default: break;
  }
  if (looks) return "hit";
  if (is_storage(request.verb)) return "stored";
  return request.verb == protocol::Verb::md ? "deleted" : "ok";
}

size_t without_crlf(size_t bytes) { return bytes - std::min(bytes, protocol::kCrlf.size()); }

// Nothing for a write that leaves the item's existence and lifetime as they were.
std::optional<stats::NotedWrite> note_of(const Request& request, const stats::RequestOutcome& outcome, net::Time now) {
  using enum stats::NotedWrite::Kind;
  using protocol::Verb;
  const protocol::Command command = request.command();
  const auto flag = [&](char letter) { return has_meta_flags(command.verb) ? flag_in(command, letter) : std::nullopt; };
  if (outcome.is_error)
    return fails_harmlessly(command) ? std::nullopt : std::optional(stats::NotedWrite{now, 0, failed});
  if (outcome.result == "deleted" && !flag('I') && !flag('x')) return {{now, 0, deleted}};
  if (outcome.result == "stored") {
    const bool extends = command.verb == Verb::append || command.verb == Verb::prepend ||
                         flag('M').value_or("").find_first_of("APap") == 0;
    if (extends || request.is_dropped_fill) return std::nullopt;
    return {{now, protocol::parse_i32(exptime_in(command)).value_or(0), stored}};
  }
  const bool has_item =
      outcome.is_hit || outcome.result == "touched" || outcome.result == "ok" || outcome.result == "deleted";
  const bool sets_lifetime = is_retrieval(command.verb) || command.verb == Verb::touch || flag('T');
  if (has_item && sets_lifetime) return {{now, command.time, touched}};
  return std::nullopt;
}

}  // namespace

[[gnu::noinline]] void RequestRecorder::record_reply(ClientHandle& client, const filters::Listener& listener,
                                                     const Request& request, const protocol::Reply& reply) {
  const bool is_error = reply.code == protocol::Code::error || request.oversized;
  const bool counts = is_lookup(request.verb) && !is_error;
  record(client, listener, request,
         {.result = is_error ? "error" : result_of(request, reply.code),
          .is_hit = counts && !reply.is_miss(),
          .is_error = is_error,
          .miss = counts && reply.is_miss() ? std::optional(request.miss_cause) : std::nullopt,
          .bytes = without_crlf(body_bytes(request, reply))});
}

void RequestRecorder::record_failure(ClientHandle& client, const filters::Listener& listener, const Request& request,
                                     Failure failure) {
  record(client, listener, request,
         {.result = meaning_of(failure).name,
          .is_error = true,
          .miss = is_lookup(request.verb) ? std::optional(miss_by(failure)) : std::nullopt,
          .bytes = without_crlf(body_bytes(request, {}))});
}

void RequestRecorder::record(ClientHandle& client, const filters::Listener& listener, const Request& request,
                             stats::RequestOutcome outcome) {
  static const std::string no_pool;
  const net::Time now = loop_.now();
  outcome.wait = now - request.arrived;
  const filters::Destination* const destination = listener.destination_of(request.client_key());
  const std::string& pool = destination == nullptr ? no_pool : destination->settings->name;
  const uint32_t weight = outcome.bytes >= kBulkyBytes ? 1 : request.sample_weight;
  if (weight != 0 && !request.key().empty()) {
    stats_.hot_keys.add(pool, request.key(), weight, outcome.bytes, now);
    stats_.prefixes.add(request.key(), outcome, weight, now);
  }
  if (const auto note = request.writes() ? note_of(request, outcome, now) : std::nullopt)
    stats_.noted_writes.add(pool, request.key(), *note);
  if (outcome.wait < stats_.taps.watch_after()) return;

  const auto make_record = [&] {
    const std::string_view command = name_of(static_cast<stats::Command>(request.verb));
    return stats::RequestRecord{std::chrono::system_clock::now(),
                                client.address(),
                                command,
                                std::string(request.key()),
                                pool,
                                request.server,
                                outcome};
  };
  stats_.taps.offer(request.key(), client.address(), outcome.wait, make_record);
  if (outcome.wait < listener.config().slow_request) return;
  counters_.add(stats::Proxy::slow_requests);
  const std::tuple incident(static_cast<const ClientHandle*>(&client), request.arrived, request.server);
  if (std::exchange(last_slow_, incident) != incident) stats_.slow_requests.add(make_record());
}

}  // namespace ketamux::frontend
