#include "proxy/backend/exchange.h"

#include <utility>

#include "proxy/freshness/floor.h"
#include "proxy/net/tls_stream.h"
#include "proxy/protocol/answers.h"
#include "proxy/protocol/keys.h"
#include "proxy/protocol/own_commands.h"
#include "proxy/protocol/placeholder.h"

namespace ketamux::backend {
namespace {

using protocol::Code;
using protocol::kMetaMiss;
using protocol::kMiss;
using protocol::Reply;
using protocol::Verb;

constexpr size_t kMostEncodedAhead = size_t{256} << 10;
constexpr size_t kLongestReadLine = size_t{8} << 10;
// memcached before 1.6.39 hangs on a TLS record that holds the rest of one command and the start of another. So a send
// begins a record, has room in it for one more line, and ends with the command that goes past this.
constexpr size_t kMostEncodedOverTls = net::TlsStream::kRecordBytes - kLongestReadLine;

Verb verb_on_wire(const Request& request) {
  return request.verb == Verb::get && asks_for_cas(request) ? Verb::gets : request.verb;
}

bool shows_leftover(const Reply& reply, const Request& request) {
  return request.floor != 0 && reply.code != Code::error && !reply.is_miss() &&
         freshness::is_leftover(reply.cas(), request.floor);
}

bool sees_placeholders(const Request& request) {
  return request.is_housekeeping || request.placeholders == Placeholders::wanted;
}

void take_place_of(const Request& old, Request& request) {
  request.continues_line = old.continues_line;
  request.tag = old.tag;
  request.stream_end = old.stream_end;
}

// Only one reader is told to recache an item. memcached would have told the next that somebody has been.
[[gnu::noinline]] std::string without_recache_token(const Reply& reply) {
  std::string bytes(reply.bytes());
  const size_t token = reply.flag('W')->data() - 1 - reply.line.data();
  bytes[token] = 'Z';
  if (bytes[token - 2] == 'X' && bytes[token - 3] == ' ') std::swap(bytes[token], bytes[token - 2]);
  return bytes;
}

}  // namespace

[[gnu::flatten]] net::Transfer Exchange::write_to(net::Socket& socket, bool take_new) {
  net::Transfer total;
  EqualReads reads(unsent_.size());
  if (forwards_ != has_said_forwards_ && take_new && can_encode()) say_whether_forwarding();
  do {
    size_t most = kMostEncodedAhead;
    if (is_over_tls_) most = output_.empty() ? kMostEncodedOverTls : 0;
    while (take_new && can_encode() && output_.size() < most) {
      pass_over_duplicates(reads);
      if (unsent_.empty()) break;
      is_retrieval(unsent_.front()->verb) ? encode_retrievals(reads) : encode_command();
    }
    const net::Transfer written = output_.write_to(socket);
    written_ += written.bytes;
    total = {total.bytes + written.bytes, written.error};
  } while (take_new && output_.empty() && can_encode());
  return total;
}

[[gnu::noinline]] void Exchange::say_whether_forwarding() {
  if (!version_) return ask_for_version();
  has_said_forwards_ = forwards_;
  if (version_->is_ketamux) output_.append(forwards_ ? protocol::kForwardingLine : protocol::kNotForwardingLine);
}

// An mg that needs care may end without being sent, and so can have no duplicate.
void Exchange::pass_over_duplicates(EqualReads& reads) {
  for (; !unsent_.empty(); unsent_.pop()) {
    Request& request = *unsent_.front();
    if (request.verb == Verb::mg && !dialect_.ready.has(Verb::mg) && request.reading != protocol::Reading::particular)
      return;
    if (!reads.joins_earlier(request)) return;
    ++duplicates_;
    counters_.counters.add(stats::Backend::shared_reads);
  }
}

// Retrievals that stand next to each other leave as one line, whichever clients they came from. That saves memcached
// a send for each. Any other command ends the line, which keeps the order.
void Exchange::encode_retrievals(EqualReads& reads) {
  const Request& first = *unsent_.front();
  // memcached takes a long line only for a read. Past its read buffer of 16 KiB it would gain nothing.
  const size_t longest = first.writes() ? protocol::kLongestLineOfAnyServer : kLongestReadLine;
  const size_t limit = output_.size() + longest - protocol::kCrlf.size();
  const Verb verb = verb_on_wire(first);
  const auto joins = [&](const Request* next) {
    if (next == nullptr || verb_on_wire(*next) != verb || output_.size() + next->spaced_key().size() > limit)
      return false;
    return verb <= Verb::gets || next->line() == first.line();
  };
  output_.append(verb == Verb::gets ? "gets" : first.line());
  do {
    Request& request = unsent_.pop();
    output_.append(request.spaced_key());
    request.stream_end = written_ + output_.size();
    request.continues_line = true;
    awaited_.push(request);
    pass_over_duplicates(reads);
  } while (joins(unsent_.front()));
  awaited_.back()->continues_line = false;
  output_.append(protocol::kCrlf);
}

void Exchange::encode_command() {
  if (!dialect_.ready.has(unsent_.front()->verb)) return encode_with_care();
  Request& request = unsent_.pop();
  encode(request, request.line());
}

void Exchange::encode(Request& request, std::string_view line) {
  output_.append(line);
  // `me` ignores the tag, but newer servers decode its key only if a token follows the b.
  if (is_meta(request.verb) && !request.is_sent_as_classic) {
    const bool needs_cas = (request.floor != 0 || request.needs_cas) && request.verb == Verb::mg;
    if (needs_cas && request.echo().find(" c") == std::string_view::npos) output_.append(" c");
    last_tag_.advance();
    request.tag = last_tag_;
    std::array<char, 8> ending{' ', 'O', 0, 0, 0, 0, '\r', '\n'};
    base::copy_short(&ending[2], request.tag.digits());
    output_.append({ending.data(), ending.size()});
  } else {
    output_.append(protocol::kCrlf);
  }
  output_.take_all(request.data);
  request.stream_end = written_ + output_.size();
  awaited_.push(request);
}

bool Exchange::set_asks_for_process(bool asks) {
  if (std::exchange(wants_process_, asks) || !asks || !is_greeted_ || process_) return false;
  is_greeted_ = false;
  if (!question_) ask(protocol::kStatsCommand);
  return true;
}

void Exchange::ask_for_version() { ask(protocol::kVersionCommand); }

[[gnu::noinline]] void Exchange::ask(const protocol::Command& command) {
  question_ = Request::make(output_.pool(), command, HashedKey(command.key), *this);
  question_->is_housekeeping = true;
  question_->data.append(command.body);
  encode(*question_, question_->line());
}

[[gnu::noinline]] void Exchange::on_reply(Request& request, const Reply& reply, net::Inbox& /*input*/) {
  const bool was_login = request.verb == Verb::set;
  const bool was_stats = request.verb == Verb::stats;
  if (dialect_.on_trial && reply.code == Code::error) {
    take_trial_reply(reply);
    return awaited_.push(request);  // the fence is the last request, so it can go on waiting for its own reply
  }
  question_.reset();
  if (dialect_.on_trial) return end_trial();
  if (was_stats) return take_process(protocol::StatsReply(reply).process());
  if (was_login && reply.code == Code::stored) return ask_for_version();
  if (was_login) {
    login_trouble_ = "it refuses the user or password of backend_auth_file";
  } else if (reply.line == kLoginWanted) {
    log_in();
  } else {
    if (!version_) version_ = protocol::ServerVersion::parse(reply.line.substr(reply.line.find(' ') + 1));
    if (reply.line.starts_with(kLacksCommand)) version_->lacking.add(Verb::version);
    finish_greeting();
  }
}

void Exchange::finish_greeting() {
  dialect_.may_have_run_value = false;  // or what that drew would have come before this answer
  wants_process_ && !is_greeted_ ? ask(protocol::kStatsCommand) : void(is_greeted_ = true);
}

void Exchange::take_process(protocol::ServerProcess process) {
  counters_.last_reached = process_ = process;
  is_greeted_ = true;
  dialect_.next_step = 0;
  Queue misdirected;
  for (Queue held = std::exchange(unsent_, {}); !held.empty();) {
    Request& request = held.pop();
    (request.process.is_other_than(process) ? misdirected : unsent_).push(request);
  }
  while (!misdirected.empty()) {
    Request& request = misdirected.pop();
    request.requester->on_failure(request, Failure::restarted);
  }
}

void Exchange::log_in() {
  if (!login_ || std::exchange(has_tried_login_, true)) {
    login_trouble_ = kNoLogin;
    return;
  }
  const std::string token = login_->user + ' ' + login_->password;
  protocol::Line line;
  protocol::Command command = protocol::store_command("login", {Verb::set, token.size()}, line);
  const std::string body = token + "\r\n";
  command.body = body;
  ask(command);
}

[[gnu::flatten]] bool Exchange::read_from(net::Inbox& input, size_t most_value_bytes, net::Time now) {
  now_ = now;
  using Status = protocol::ParsedReply::Status;
  while (!input.view().empty()) {
    if (is_retrieval_due() && !take_usual_replies(input, most_value_bytes)) break;
    if (!is_owed_a_reply()) return false;
    auto parsed = protocol::parse_reply(input.view(), line_open_ ? "" : awaited_.front()->key());
    if (parsed.status == Status::invalid) return false;
    if (parsed.status == Status::partial_line) break;
    Reply& reply = parsed.reply;
    if (!find_request(reply, input)) {
      const Taken taken = take_unusual(parsed, input, most_value_bytes);
      if (taken != Taken::whole) return taken == Taken::not_yet;
      continue;
    }

    const bool has_value = reply.code == Code::value || reply.code == Code::va;
    if (has_value && !value_accepted_ && !take_value(reply, parsed.length, most_value_bytes)) {
      input.consume(parsed.length);
      continue;
    }
    value_accepted_ = parsed.status == Status::partial_body;
    if (value_accepted_) {
      input.expect(parsed.length);
      break;
    }
    take_reply(reply, input);
    if (!login_trouble_.empty()) return false;
    input.consume(parsed.length);
  }
  return true;
}

// The hits and ENDs of retrievals, as far as they are the very replies that are due. False if no input is left.
[[gnu::noinline, gnu::flatten]] bool Exchange::take_usual_replies(net::Inbox& input, size_t most_value_bytes) {
  while (is_retrieval_due()) {
    if (line_open_) {
      if (!input.view().starts_with(protocol::answer::kEnd)) break;
      line_open_ = false;
      input.skip(protocol::answer::kEnd.size());
      continue;
    }
    const Request& oldest = *awaited_.front();
    Reply reply;
    if (is_sending_oldest() || !parse_hit(input.view(), oldest.spaced_key(), reply)) break;
    const size_t length = reply.bytes().size();
    if (length < std::min(net::kLargeBytes, most_value_bytes) && !is_placeholder(reply, oldest.key())) {
      pass_small_hit(reply);
    } else if (take_value(reply, length, most_value_bytes)) {
      complete(reply, input);
    }
    input.skip(length);
  }
  return !input.view().empty();
}

void Exchange::pass_small_hit(const Reply& reply) {
  for (Request* next = &take_awaited(); next != nullptr;) {
    Request& request = *std::exchange(next, part_from_duplicate(*next));
    const net::Duration wait = now_ - request.arrived;
    if (request.floor == 0 && request.requester->takes_small_hit(request, reply, wait)) {
      count_reply(wait);
      counters_.counters.add(stats::Backend::hits);
    } else {
      net::Inbox nothing(output_.pool(), {});
      answer_if_room(request, reply, nothing);
    }
  }
}

// Checks that the reply can be the next one, and brings its request to the front.
bool Exchange::find_request(Reply& reply, net::Inbox& input) {
  if (line_open_) return reply.code == Code::end;
  const Request& oldest = *awaited_.front();
  if (!can_answer(oldest.verb, reply.code)) {
    if (reply.code != Code::ok || !has_meta_flags(oldest.verb) || oldest.is_sent_as_classic) return false;
    reply.code = Code::hd;  // as it was called before 1.6.10
  }
  // memcached refuses a value that is too large as soon as it has the line.
  if (is_sending_oldest() && (reply.code != Code::error || written_ <= answered_up_to_)) return false;
  if (has_meta_flags(oldest.verb)) return reply.code == Code::error || oldest.tag.fits(reply);
  if (reply.code != Code::value) return true;

  // Hits come in the order of the line, so the keys before this one were misses.
  const Request* hit = &oldest;
  while (hit->key() != reply.key) {
    if (!hit->continues_line) return false;
    hit = hit->next_of_backend;
  }
  while (awaited_.front() != hit) complete(kMiss, input);
  return true;
}

// Decides, before it takes any memory, whether a value is read at all. If not, its request is over.
bool Exchange::take_value(const Reply& start, size_t length, size_t most_value_bytes) {
  if (length - start.line.size() > most_value_bytes + 2 * protocol::kCrlf.size()) {
    count_reply(*awaited_.front());
    fail_with_duplicates(take_awaited(), Failure::value_too_large);
    return false;
  }
  for (;;) {
    Request& request = *awaited_.front();
    if (request.requester->has_room_for(request, start, length)) return true;
    Request* const duplicate = part_from_duplicate(request);
    if (duplicate != nullptr) {
      take_place_of(request, *duplicate);
      awaited_.replace_front(*duplicate);
    } else {
      take_awaited();
    }
    count_reply(request);
    request.requester->on_declined(request);
    if (duplicate == nullptr) return false;
  }
}

void Exchange::take_reply(const Reply& reply, net::Inbox& input) {
  const bool ends_line = line_open_ || (is_retrieval(awaited_.front()->verb) && reply.code != Code::value);
  ends_line ? end_line(reply, input) : complete(reply, input);
}

// The END, or an error in its place, answers all that is left of the line.
void Exchange::end_line(const Reply& reply, net::Inbox& input) {
  while (!line_open_) complete(reply, input);
  line_open_ = false;
}

Request& Exchange::take_awaited() {
  Request& request = awaited_.pop();
  line_open_ = !request.continues_line && is_retrieval(request.verb);
  answered_up_to_ = request.stream_end;
  return request;
}

[[gnu::noinline, gnu::cold]] void Exchange::note_refusal(const Request& request, const Reply& reply) {
  if (!request.is_housekeeping) counters_.count_refusal(reply.line);
  if (is_storage(request.verb) && reply.line.starts_with("CLIENT")) dialect_.may_have_run_value = true;
}

void Exchange::count_reply(const Request& request) {
  if (!request.is_housekeeping) count_reply(now_ - request.arrived);
}

void Exchange::count_reply(net::Duration wait) {
  counters_.counters.add(stats::Backend::replies);
  record(counters_.latency, wait);
}

void Exchange::complete(const Reply& reply, net::Inbox& input) {
  Request& request = take_awaited();
  request.duplicate == nullptr ? answer(request, reply, input) : answer_duplicates(request, reply, input);
}

void Exchange::answer(Request& request, const Reply& given, net::Inbox& input) {
  const Reply& miss = given.code == Code::value ? kMiss : kMetaMiss;
  const bool is_hidden = shows_leftover(given, request);
  if (is_hidden) request.note_miss_cause(stats::Miss::floor);
  const Reply& reply =
      is_hidden || (is_placeholder(given, request.key()) && !sees_placeholders(request)) ? miss : given;
  count_reply(request);
  if (reply.code == Code::error) {
    note_refusal(request, reply);
  } else if (!request.is_housekeeping && is_lookup(request.verb)) {
    counters_.counters.add(reply.is_miss() ? stats::Backend::misses : stats::Backend::hits);
  }
  request.requester->on_reply(request, reply, input);
}

// Only the last may take the value's block away. The others copy it.
[[gnu::noinline, gnu::flatten]] void Exchange::answer_duplicates(Request& first, const Reply& reply,
                                                                 net::Inbox& input) {
  net::Inbox nothing(output_.pool(), {});
  const std::string rewritten = reply.code == Code::va && reply.flag('W') ? without_recache_token(reply) : "";
  const Reply for_duplicates = rewritten.empty() ? reply : protocol::parse_reply(rewritten, "").reply;
  Request* duplicate = part_from_duplicate(first);
  answer(first, reply, nothing);
  while (duplicate != nullptr) {
    Request& request = *std::exchange(duplicate, part_from_duplicate(*duplicate));
    answer_if_room(request, for_duplicates, duplicate == nullptr && rewritten.empty() ? input : nothing);
  }
}

[[gnu::noinline, gnu::flatten]] void Exchange::answer_if_room(Request& request, const Reply& reply, net::Inbox& input) {
  if (reply.body.empty() || request.requester->has_room_for(request, reply, reply.bytes().size()))
    return answer(request, reply, input);
  count_reply(request);
  request.requester->on_declined(request);
}

Request* Exchange::part_from_duplicate(Request& request) {
  if (request.duplicate == nullptr) return nullptr;
  --duplicates_;
  return std::exchange(request.duplicate, nullptr);
}

void Exchange::fail(Request& request, Failure failure) {
  if (!request.is_housekeeping) counters_.count_failure(failure);
  request.requester->on_failure(request, failure);
}

[[gnu::noinline]] void Exchange::fail_with_duplicates(Request& first, Failure failure) {
  for (Request* next = &first; next != nullptr;) fail(*std::exchange(next, part_from_duplicate(*next)), failure);
}

void Exchange::take_back(const std::function<Request*(Request&)>& stand_in_for) {
  const auto replace = [&](Request& first) -> Request& {
    Request* head = &first;
    for (Request** link = &head; *link != nullptr; link = &(*link)->duplicate) {
      Request* const stand_in = stand_in_for(**link);
      if (stand_in == nullptr) continue;
      take_place_of(**link, *stand_in);
      stand_in->duplicate = std::exchange((*link)->duplicate, nullptr);
      *link = stand_in;
    }
    return *head;
  };
  awaited_.replace_each(replace);
  unsent_.replace_each(replace);
}

void Exchange::start_stream() {
  output_.clear();
  written_ = answered_up_to_ = 0;
  line_open_ = value_accepted_ = has_tried_login_ = is_greeted_ = has_said_forwards_ = false;
  process_ = {};
  dialect_ = {};
  login_trouble_ = {};
  version_.reset();
}

void Exchange::drop_version_question() { fail(awaited_.pop(), Failure::timeout); }

void Exchange::fail_all(Failure failure) {
  // Taken out first, because a requester may submit anew.
  for (Queue queue : {std::exchange(awaited_, {}), std::exchange(unsent_, {})}) {
    while (!queue.empty()) fail_with_duplicates(queue.pop(), failure);
  }
}

}  // namespace ketamux::backend
