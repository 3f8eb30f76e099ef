#include "proxy/frontend/command_reader.h"

#include <algorithm>

#include "proxy/base/log.h"
#include "proxy/frontend/stats_report.h"
#include "proxy/protocol/answers.h"
#include "proxy/protocol/binary_reply.h"
#include "proxy/protocol/rewriting.h"
#include "ring/few.h"

namespace ketamux::frontend {
namespace {

using protocol::Command;
using protocol::Verb;

// More than one read brings. Only the rest of a very long line, whose requests all end at once, gets this far.
constexpr size_t kMostBytesAtOnce = size_t{256} << 10;

// Keys are read a few ahead, so that their lookups in the ring wait for memory together and not one after another.
constexpr size_t kMostKeysAhead = 16;
using KeysAhead = ring::Few<HashedKey, kMostKeysAhead>;

KeysAhead keys_of_usual_gets(std::string_view input) {
  KeysAhead keys;
  while (keys.size() < kMostKeysAhead) {
    const std::string_view key = protocol::key_of_usual_get(input);
    if (key.empty()) break;
    keys.push_back(HashedKey(key));
    input.remove_prefix(protocol::length_of_get(key));
  }
  return keys;
}

}  // namespace

CommandReader::Stop CommandReader::run(net::Time arrived) {
  filters::UserGate* const gate = pipeline_.gate();
  arrived_ = arrived;
  screens_ = gate != nullptr || pipeline_.listener().strips();
  const Stop stop = take_commands();
  if (gate == nullptr) return stop;
  gate->pay(context_.thread.loop.now());
  return std::exchange(is_out_of_turns_, false) && stop == Stop::needs_room ? Stop::needs_time : stop;
}

inline CommandReader::Stop CommandReader::take_commands() {
  if (const auto stop = dump_ ? go_on_with_dump() : std::nullopt) return *stop;
  window_ = allowance::window(context_.thread.memory);
  if (window_ == 0 && pipeline_.empty() &&
      !allowance::admits_lone_request(context_.thread.memory, context_.slow_path_bytes * context_.stats.threads))
    return Stop::needs_memory;
  context_.recorder.sampler().keep_up(arrived_);
  const size_t at_start = input_.view().size();
  const size_t pause_at = at_start - std::min(at_start, kMostBytesAtOnce);
  while (input_.view().size() > pause_at) {
    if (!is_binary_) is_binary_ = input_.view().front() == protocol::kRequestMagic;
    if (!pipeline_.has_room(window_)) return Stop::needs_room;
    if (retrieval_.key_bytes != 0) {
      const bool is_usual = retrieval_.command.verb == Verb::get && !screens_;
      if (!(is_usual ? take_keys_of_get() : take_keys<true>(retrieval_.command))) return Stop::needs_room;
    } else if (is_paused_) {
      return Stop::needs_room;
    } else if (!take_usual_commands(pause_at)) {
      if (const auto stop = take_command()) return *stop;
    }
  }
  return input_.view().empty() ? Stop::needs_input : Stop::must_yield;
}

[[gnu::noinline]] std::optional<CommandReader::Stop> CommandReader::go_on_with_dump() {
  dump_->resume();
  if (!dump_->has_ended()) return Stop::needs_room;
  return std::exchange(dump_, nullptr)->has_failed() ? std::optional(Stop::unreadable) : std::nullopt;
}

void CommandReader::save(ClientState& state) const {
  state.is_binary = is_binary_;
  state.is_forwarding = pipeline_.origin().is_forwarding;
  state.input = input_.view();
  state.bytes_to_skip = input_.bytes_to_skip();
  state.is_skipping_text_value = is_skipping_value_;
  state.admitted_bytes = input_.expected();
}

void CommandReader::restore(const ClientState& state) {
  is_binary_ = state.is_binary;
  pipeline_.set_forwarding(state.is_forwarding);
  input_.consume(state.bytes_to_skip);
  input_.put_back(state.input);
  input_.expect(state.admitted_bytes);
  is_skipping_value_ = state.is_skipping_text_value;
}

// False if it took none.
[[gnu::flatten, gnu::noinline]] bool CommandReader::take_usual_commands(size_t pause_at) {
  if (*is_binary_ || is_skipping_value_ || searched_ != 0 || input_.expected() != 0) return false;
  const size_t at_start = input_.view().size();
  Command command;
  do {
    if (const KeysAhead keys = keys_of_usual_gets(input_.view()); !keys.empty()) {
      if (!take_usual_gets(keys)) break;
      continue;
    }
    const size_t length =
        context_.parser.parse_usual(input_.view(), context_.router.config().limits.largest_value(), command);
    if (length == 0) break;
    const HashedKey key(command.key);
    if (pipeline_.must_wait(command, key) || (screens_ && !passes_as_it_is(command.key, command))) break;
    context_.commands.add(static_cast<stats::Command>(command.verb));
    forward(command, key);
    input_.skip(length);
  } while (input_.view().size() > pause_at && pipeline_.has_room(window_));
  return input_.view().size() != at_start;
}

// False if it had to stop.
inline bool CommandReader::take_usual_gets(std::span<const HashedKey> keys) {
  pipeline_.listener().prefetch(keys);
  return std::ranges::all_of(keys, [this](HashedKey key) {
    if (pipeline_.must_wait(protocol::kGet, key) || (screens_ && !passes_as_it_is(key.text, protocol::kGet)))
      return false;
    context_.commands.add(static_cast<stats::Command>(Verb::get));
    submit(make_request(protocol::kGet, key));
    input_.skip(protocol::length_of_get(key.text));
    return pipeline_.has_room(window_);
  });
}

[[gnu::flatten, gnu::noinline]] std::optional<CommandReader::Stop> CommandReader::take_command() {
  using Status = protocol::ParsedCommand::Status;
  if (is_skipping_value_) return end_skipped_value();
  const conf::Limits& limits = context_.router.config().limits;
  const protocol::ParseLimits most{limits.largest_value(), limits.longest_retrieval()};
  const auto parsed = *is_binary_ ? context_.parser.parse_packet(input_.view(), most)
                                  : context_.parser.parse(input_.view(), most, std::exchange(searched_, 0));
  if (parsed.status != Status::partial_line) margin_claim_.give_up();
  switch (parsed.status) {
    case Status::complete: {
      const size_t length = parsed.length - (parsed.skips_text_value ? protocol::kCrlf.size() : 0);
      const auto stop = screens_ ? screen(parsed.command, length) : execute(parsed.command, length);
      is_skipping_value_ = parsed.skips_text_value && !stop;
      return stop;
    }
    case Status::partial_line:
      searched_ = input_.view().size();
      return may_read_more_line() ? Stop::needs_input : Stop::needs_memory;
    case Status::partial_body: return expect_value(parsed.length);
    case Status::line_too_long:
      return give_up(protocol::answer::kLineTooLong, "line too long", stats::Proxy::refused_lines);
    case Status::last: break;
  }
  if (parsed.command.verb != Verb::quit)
    return give_up(parsed.command.answer, "after a malformed request, a value could be taken for commands");
  pipeline_.add_answer(parsed.command.answer);
  return Stop::quit;
}

[[gnu::noinline]] std::optional<CommandReader::Stop> CommandReader::end_skipped_value() {
  const std::string_view ending = input_.view().substr(0, protocol::kCrlf.size());
  if (!protocol::kCrlf.starts_with(ending))
    return give_up(protocol::answer::kBadChunk, "a refused value did not end where its line said");
  if (ending != protocol::kCrlf) return Stop::needs_input;
  input_.consume(ending.size());
  is_skipping_value_ = false;
  return std::nullopt;
}

[[gnu::noinline]] CommandReader::Stop CommandReader::give_up(std::string_view answer, std::string_view why,
                                                             stats::Proxy counter) {
  static log::ThrottleByCause closings;
  closings.of(why).warn("closed the client at {}: {}", pipeline_.client().address(), why);
  context_.counters.add(counter);
  pipeline_.add_answer(answer);
  return Stop::unreadable;
}

CommandReader::Stop CommandReader::expect_value(size_t length) {
  const base::MemoryPool& pool = context_.thread.memory;
  if (input_.expected() == 0) {
    // The value may have to wait for an earlier reply, and must not take the memory that this needs.
    if (!pipeline_.empty() && !allowance::leaves_margin(pool, length)) return Stop::needs_room;
    if (!allowance::admits_upload(pool, length)) return Stop::needs_memory;
  }
  input_.expect(length);
  return Stop::needs_input;
}

bool CommandReader::may_read_more_line() {
  const base::MemoryPool& pool = context_.thread.memory;
  const size_t room_to_grow = 2 * input_.view().size();
  if (!allowance::admits(pool, room_to_grow)) return false;
  return room_to_grow <= allowance::kSmallBytes || allowance::leaves_margin(pool, room_to_grow) || margin_claim_.take();
}

// If not, screen() decides.
bool CommandReader::passes_as_it_is(std::string_view key, const Command& command) {
  filters::UserGate* const gate = pipeline_.gate();
  if (gate == nullptr) return pipeline_.listener().prefix_of(key).empty();
  const unsigned rights =
      command.verb == Verb::get ? unsigned{conf::Tenant::read} : filters::UserGate::rights_for(command);
  return gate->plainly_admits(key, rights) && take_turn();
}

bool CommandReader::take_turn() {
  is_out_of_turns_ = pipeline_.gate() != nullptr && !pipeline_.gate()->take_turn(context_.thread.loop.now());
  return !is_out_of_turns_;
}

// A prefix comes off before there is a request, so that all else knows a key by one name. A retrieval's keys lose
// theirs, and take their turns, one by one.
[[gnu::noinline]] std::optional<CommandReader::Stop> CommandReader::screen(const Command& command, size_t length) {
  filters::UserGate* const gate = pipeline_.gate();
  if (const std::string_view refusal = gate != nullptr ? gate->refusal(command) : ""; !refusal.empty()) {
    if (!take_turn()) return Stop::needs_room;
    gate->count(stats::User::refusals);
    context_.commands.add(static_cast<stats::Command>(command.verb));
    pipeline_.refuse(make_request({.quiet = command.quiet, .binary = command.binary}, HashedKey("")), refusal);
    input_.consume(length);
    return std::nullopt;
  }
  const bool is_keyed = command.verb < Verb::mn && command.answer.empty();
  if (is_keyed && is_retrieval(command.verb) && !command.binary.is_set) return execute(command, length);
  const std::string_view prefix = is_keyed ? pipeline_.listener().prefix_of(command.key) : "";
  protocol::Line line;
  return execute(prefix.empty() ? command : without_prefix(command, prefix.size(), line), length, prefix);
}

[[gnu::noinline]] void CommandReader::note_invalid(std::string_view line) {
  if (line == protocol::kForwardingLine || line == protocol::kNotForwardingLine)
    return pipeline_.set_forwarding(line == protocol::kForwardingLine);
  context_.counters.add(stats::Proxy::bad_requests);
}

std::optional<CommandReader::Stop> CommandReader::execute(const Command& command, size_t length,
                                                          std::string_view prefix) {
  const bool has_many_keys = is_retrieval(command.verb) && !command.binary.is_set;
  const HashedKey key(has_many_keys ? "" : command.key);
  if (command.answer.empty() && !has_many_keys && pipeline_.must_wait(command, key)) return Stop::needs_room;
  const bool reports = command.verb == Verb::stats && command.answer.empty();
  if (reports && !pipeline_.empty()) return Stop::needs_room;  // it counts the commands before it
  if (screens_ && (!has_many_keys || !command.answer.empty()) && !take_turn()) return Stop::needs_room;
  context_.commands.add(static_cast<stats::Command>(command.oversized ? Verb::invalid : command.verb));
  if (command.oversized) context_.counters.add(stats::Proxy::refused_values);
  if (!command.answer.empty()) {
    if (command.verb == Verb::invalid && !command.oversized) note_invalid(input_.view().substr(0, length));
    answer(command, command.answer);
  } else if (has_many_keys) {
    length = begin_retrieval(command, length);
  } else if (command.verb == Verb::quit) {
    return Stop::quit;
  } else if (reports && (command.line == protocol::kMetadump || command.line == protocol::kMgdump)) {
    dump_ = std::make_unique<DumpReply>(context_, pipeline_, command);
    input_.consume(length);
    return go_on_with_dump();
  } else if (reports) {
    report_stats(command);
  } else if (command.verb == Verb::flush_all) {
    flush_all(command);
  } else {
    forward(command, key, prefix);
  }
  input_.consume(length);
  return std::nullopt;
}

// Returns how much of the line comes before the keys.
inline size_t CommandReader::begin_retrieval(const Command& command, size_t length) {
  const auto keys_at = static_cast<size_t>(command.key.data() - input_.view().data());
  if (retrieval_.start != command.line) {
    retrieval_.start = command.line;
    retrieval_.command = {.verb = command.verb,
                          .effect = command.effect,
                          .reading = command.reading,
                          .time = command.time,
                          .line = retrieval_.start};
  }
  retrieval_.key_bytes = command.key.size();
  retrieval_.ending_bytes = length - keys_at - command.key.size();
  return keys_at;
}

void CommandReader::report_stats(const Command& command) {
  const std::string report =
      answer_stats(command.key, context_.stats, context_.router, pipeline_.listener(), allows_flush());
  answer(command, command.binary.is_set ? stats_packets(command.binary, report) : report);
}

void CommandReader::forward(const Command& command, HashedKey key, std::string_view prefix) {
  if (is_storage(command.verb)) context_.counters.add(stats::Proxy::sets);
  Request::Ptr request = make_request(command, key, prefix);
  if (!command.body.empty()) input_.move_to(request->data, command.body);
  if (command.binary.is_set && command.verb == Verb::ms) request->data.append(protocol::kCrlf);
  submit(std::move(request));
}

// False if it had to stop until the pipeline has moved.
template <bool screens>
bool CommandReader::take_keys(const Command& command) {
  std::string_view keys = input_.view().substr(0, retrieval_.key_bytes);
  const size_t left_at_pause = keys.size() - std::min(keys.size(), kMostBytesAtOnce);
  KeysAhead ahead;
  std::array<uint8_t, kMostKeysAhead> prefix_sizes;
  size_t next = 0;
  do {
    if (next == ahead.size()) {
      ahead.clear();
      for (std::string_view rest = keys; !rest.empty() && ahead.size() < kMostKeysAhead;) {
        const std::string_view written = protocol::next_key(rest);
        const size_t prefix_size = screens ? pipeline_.listener().prefix_of(written).size() : 0;
        prefix_sizes[ahead.size()] = static_cast<uint8_t>(prefix_size);
        ahead.push_back(HashedKey(written.substr(prefix_size)));
      }
      pipeline_.listener().prefetch(ahead);
      next = 0;
    }
    const HashedKey key = ahead[next];
    if (pipeline_.must_wait(command, key) || (screens && !take_turn())) break;
    const std::string_view prefix(key.text.begin() - (screens ? prefix_sizes[next] : 0), key.text.begin());
    keys = {key.text.end(), keys.end()};
    ++next;
    Request::Ptr request = make_request(command, key, prefix);
    request->ends_command = keys.empty();
    const std::string_view refusal = screens ? pipeline_.later_refusal(*request) : std::string_view();
    refusal.empty() ? submit(std::move(request)) : pipeline_.refuse(std::move(request), refusal);
  } while (keys.size() > left_at_pause && pipeline_.has_room(window_));
  input_.consume(retrieval_.key_bytes - keys.size() + (keys.empty() ? retrieval_.ending_bytes : 0));
  retrieval_.key_bytes = keys.size();
  return keys.size() <= left_at_pause;
}

// A copy of take_keys() in which the compiler knows the command.
[[gnu::flatten, gnu::noinline]] bool CommandReader::take_keys_of_get() { return take_keys<false>(protocol::kGet); }

std::vector<const filters::Destination*> CommandReader::pools_to_flush() const {
  std::vector<const filters::Destination*> pools = pipeline_.listener().destinations();
  if (const filters::UserGate* const gate = pipeline_.gate())
    std::erase_if(pools, [gate](const auto* each) { return !gate->has_pool(each->settings->name); });
  return pools;
}

bool CommandReader::allows_flush() const {
  return std::ranges::all_of(pools_to_flush(),
                             [](const filters::Destination* pool) { return pool->settings->allow_flush_all; });
}

[[gnu::noinline]] void CommandReader::flush_all(const Command& command) {
  const HashedKey all("");
  context_.counters.add(stats::Proxy::flushes);
  context_.stats.audit.add("the client at " + pipeline_.client().address(),
                           fmt::format("flush_all{} on {}{}", command.time > 0 ? fmt::format(" {}", command.time) : "",
                                       pipeline_.listener().address(), allows_flush() ? "" : ", which is not allowed"));
  if (!allows_flush()) return pipeline_.refuse(make_request(command, all), protocol::answer::kFlushRefused);
  const std::vector<const filters::Destination*> pools = pools_to_flush();
  if (pools.empty()) return pipeline_.submit(make_request(command, all));
  for (const filters::Destination* const pool : pools) {
    Request::Ptr request = make_request(command, all);
    request->ends_command = pool == pools.back();
    pipeline_.submit_flush(std::move(request), *pool->handler);
  }
}

void CommandReader::answer(const Command& command, std::string_view text) {
  if (command.quiet != protocol::Quiet::noreply) pipeline_.add_answer(text);
}

Request::Ptr CommandReader::make_request(const Command& command, HashedKey key, std::string_view prefix) {
  Request::Ptr request = pipeline_.make_request(command, key, prefix);
  request->arrived = arrived_;
  return request;
}

void CommandReader::submit(Request::Ptr request) {
  if (is_lookup(request->verb)) context_.counters.add(stats::Proxy::gets);
  request->sample_weight = context_.recorder.sampler().weight();
  pipeline_.submit(std::move(request));
}

}  // namespace ketamux::frontend
