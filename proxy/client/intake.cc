#include "proxy/client/intake.h"

#include "proxy/client/stats_report.h"
#include "proxy/protocol/answers.h"

namespace ketamux::client {
namespace {

using protocol::Command;
using protocol::Verb;

constexpr char kBinaryMagic = '\x80';
constexpr size_t kMostRetrievalLineBytes = size_t{32} << 20;

}  // namespace

Intake::Stop Intake::run(net::Time arrived) {
  arrived_ = arrived;
  context_.router.refresh();
  while (!input_.view().empty()) {
    if (std::exchange(at_first_byte_, false) && input_.view().front() == kBinaryMagic) return Stop::binary_protocol;
    if (!replies_.has_room()) return Stop::needs_room;
    if (retrieval_.key_bytes != 0) {
      take_keys();
    } else if (const auto stop = take_command()) {
      return *stop;
    }
  }
  return Stop::needs_input;
}

std::optional<Intake::Stop> Intake::take_command() {
  using Status = protocol::ParsedCommand::Status;
  const protocol::ParseLimits limits{context_.router.config().limits.value_size, kMostRetrievalLineBytes};
  const auto parsed = context_.parser.parse(input_.view(), limits, std::exchange(searched_, 0));
  switch (parsed.status) {
    case Status::complete: return execute(parsed.command, parsed.length);
    case Status::partial_line: searched_ = input_.view().size(); return Stop::needs_input;
    case Status::partial_body: input_.expect(parsed.length); return Stop::needs_input;
    case Status::line_too_long: replies_.add_answer(protocol::answer::kLineTooLong); return Stop::line_too_long;
    case Status::http: break;
  }
  return Stop::finished;
}

std::optional<Intake::Stop> Intake::execute(const Command& command, size_t length) {
  if (command.oversized) context_.counters.add(stats::Proxy::refused_values);
  if (!command.answer.empty()) {
    if (command.verb == Verb::invalid && !command.oversized) context_.counters.add(stats::Proxy::bad_requests);
    answer(command, command.answer);
  } else if (is_retrieval(command.verb)) {
    const auto keys_at = static_cast<size_t>(command.key.data() - input_.view().data());
    retrieval_.verb = command.verb;
    retrieval_.effect = command.effect;
    if (retrieval_.start != command.line) retrieval_.start = command.line;
    retrieval_.key_bytes = command.key.size();
    retrieval_.ending_bytes = length - keys_at - command.key.size();
    length = keys_at;
  } else if (command.verb == Verb::quit) {
    return Stop::finished;
  } else if (command.verb == Verb::stats) {
    if (!replies_.empty()) return Stop::needs_room;  // it counts the commands before it
    answer(command, answer_stats(command.key, context_.stats, context_.router.config()));
  } else if (command.verb == Verb::flush_all) {
    flush_all(command);
  } else {
    if (is_storage(command.verb)) context_.counters.add(stats::Proxy::sets);
    Request::Ptr request = make_request(command, command.key);
    input_.move_to(request->data, command.body);
    route(std::move(request));
  }
  input_.consume(length);
  return std::nullopt;
}

void Intake::take_keys() {
  const Command command{.verb = retrieval_.verb, .effect = retrieval_.effect, .line = retrieval_.start};
  std::string_view keys = input_.view().substr(0, retrieval_.key_bytes);
  do {
    Request::Ptr request = make_request(command, protocol::next_token(keys));
    request->ends_command = keys.empty();
    route(std::move(request));
  } while (!keys.empty() && replies_.has_room());
  input_.consume(retrieval_.key_bytes - keys.size() + (keys.empty() ? retrieval_.ending_bytes : 0));
  retrieval_.key_bytes = keys.size();
}

void Intake::flush_all(const Command& command) {
  context_.counters.add(stats::Proxy::flushes);
  if (!context_.router.config().pool.allow_flush_all) return answer(command, protocol::answer::kFlushRefused);
  const std::vector<size_t> targets = context_.router.flush_targets();
  for (const size_t backend : targets) {
    Request& request = replies_.add(make_request(command, ""));
    request.ends_command = backend == targets.back();
    if (const auto failure = context_.router.route_to(backend, request)) replies_.on_failure(request, *failure);
  }
}

void Intake::answer(const Command& command, std::string_view text) {
  if (command.quiet != protocol::Quiet::noreply) replies_.add_answer(text);
}

Request::Ptr Intake::make_request(const Command& command, std::string_view key) {
  Request::Ptr request = Request::make(context_.thread.memory, command, key, replies_);
  request->arrived = arrived_;
  return request;
}

void Intake::route(Request::Ptr made) {
  Request& request = replies_.add(std::move(made));
  if (is_lookup(request.verb)) context_.counters.add(stats::Proxy::gets);
  if (const auto failure = context_.router.route(request)) replies_.on_failure(request, *failure);
}

}  // namespace ketamux::client
