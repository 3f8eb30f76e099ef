#include "proxy/backend/exchange.h"

#include <utility>

#include "proxy/net/tls_stream.h"
#include "proxy/protocol/keys.h"
#include "proxy/protocol/own_commands.h"
#include "proxy/protocol/reservation.h"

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

// A read with a floor asks for the item's CAS, whether or not the client did.
std::string_view start_of_retrieval(const Request& request) { return request.floor == 0 ? request.line() : "gets"; }

// A leftover from under the floor, or a reservation.
bool counts_as_miss(const Reply& reply, const Request& request) {
  if (request.floor != 0 && reply.code != Code::error && !reply.is_miss() && reply.cas() <= request.floor) return true;
  return is_reservation(reply, request.key()) && !request.is_housekeeping;
}

// Some 1.6 servers echo no opaque on a miss, so a reply may come without a tag.
bool has_foreign_tag(const Reply& reply, const Request& request) {
  const auto tag = reply.flag('O');
  return tag && protocol::parse_digits(*tag) != request.tag;
}

}  // namespace

net::Transfer Exchange::write_to(net::Socket& socket, bool take_new) {
  net::Transfer total;
  do {
    size_t most = kMostEncodedAhead;
    if (is_over_tls_) most = output_.empty() ? kMostEncodedOverTls : 0;
    while (take_new && can_encode() && output_.size() < most) {
      is_retrieval(unsent_.front()->verb) ? encode_retrievals() : encode_command();
    }
    const net::Transfer written = output_.write_to(socket);
    written_ += written.bytes;
    total = {total.bytes + written.bytes, written.error};
  } while (take_new && output_.empty() && can_encode());
  return total;
}

// Retrievals that stand next to each other leave as one line, whichever clients they came from. That saves memcached
// a send for each. Any other command ends the line, which keeps the order.
void Exchange::encode_retrievals() {
  const std::string_view start = start_of_retrieval(*unsent_.front());
  // memcached takes a long line only for a read. Past its read buffer of 16 KiB it would gain nothing.
  const size_t longest = unsent_.front()->writes() ? protocol::kLongestLineOfAnyServer : kLongestReadLine;
  const size_t limit = output_.size() + longest - protocol::kCrlf.size();
  const auto joins = [&](const Request* next) {
    if (next == nullptr || !is_retrieval(next->verb) || output_.size() + 1 + next->key().size() > limit) return false;
    return start_of_retrieval(*next) == start;
  };
  output_.append(start);
  do {
    Request& request = unsent_.pop();
    output_.append(request.spaced_key());
    request.stream_end = written_ + output_.size();
    request.ends_line = false;
    awaited_.push(request);
  } while (joins(unsent_.front()));
  awaited_.back()->ends_line = true;
  output_.append(protocol::kCrlf);
}

void Exchange::encode_command() {
  const Verb verb = unsent_.front()->verb;
  const bool is_meta = has_meta_flags(verb) || verb == Verb::me;
  if (is_meta && !reads_every_command_) return encode_for_old_server();
  Request& request = unsent_.pop();
  protocol::Line line;
  encode(request, line << request.line());
}

[[gnu::noinline]] void Exchange::encode_for_old_server() {
  if (!version_) return ask_for_version();
  Request& request = unsent_.pop();
  protocol::Line line;
  const protocol::Wording wording = reword_for(*version_, request.command(), line);
  if (wording == protocol::Wording::impossible) {
    if (request.writes() || protocol::is_text_key(request.key())) return fail(request, Failure::unsupported);
    net::Inbox nothing(output_.pool(), {});
    return request.requester->on_reply(request, kMetaMiss, nothing);  // no such key can have been stored there
  }
  request.is_sent_as_classic = wording == protocol::Wording::classic;
  encode(request, line);
}

void Exchange::encode(Request& request, protocol::Line& line) {
  // `me` ignores the tag, but newer servers decode its key only if a token follows the b.
  if ((has_meta_flags(request.verb) || request.verb == Verb::me) && !request.is_sent_as_classic) {
    const bool needs_cas = (request.floor != 0 || request.needs_cas) && request.verb == Verb::mg;
    if (needs_cas && request.echo().find(" c") == std::string_view::npos) line << " c";
    request.tag = ++last_tag_;
    line << " O" << request.tag;
  }
  output_.append((line << protocol::kCrlf).view());
  output_.take_all(request.data);
  request.stream_end = written_ + output_.size();
  awaited_.push(request);
}

void Exchange::ask_for_version() { ask(protocol::kVersionCommand); }

void Exchange::ask(const protocol::Command& command) {
  question_ = Request::make(output_.pool(), command, "", *this);
  question_->is_housekeeping = true;
  question_->data.append(command.body);
  protocol::Line line;
  encode(*question_, line << question_->line());
}

[[gnu::noinline]] void Exchange::on_reply(Request& request, const Reply& reply, net::Inbox& /*input*/) {
  const bool was_login = request.verb == Verb::set;
  question_.reset();
  if (was_login && reply.code == Code::stored) return ask_for_version();
  if (was_login) {
    login_trouble_ = "it refuses the user or password of backend_auth_file";
  } else if (reply.line == "CLIENT_ERROR unauthenticated") {
    log_in();
  } else {
    version_ = protocol::ServerVersion::parse(reply.line.substr(reply.line.find(' ') + 1));
    reads_every_command_ = version_->reads_every_command();
  }
}

void Exchange::log_in() {
  if (!login_ || std::exchange(has_tried_login_, true)) {
    login_trouble_ = "it asks for a login; set backend_auth_file";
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
    if (!is_owed_a_reply()) return false;
    auto parsed = protocol::parse_reply(input.view(), line_open_ ? "" : awaited_.front()->key());
    if (parsed.status == Status::invalid) return false;
    if (parsed.status == Status::partial_line) break;
    Reply& reply = parsed.reply;
    if (!find_request(reply, input)) return false;

    const bool has_value = reply.code == Code::value || reply.code == Code::va;
    if (has_value && !value_accepted_ && !take_value(parsed, most_value_bytes)) {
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

// Checks that the reply can be the next one, and brings its request to the front.
bool Exchange::find_request(Reply& reply, net::Inbox& input) {
  if (line_open_) return reply.code == Code::end;
  const Request& oldest = *awaited_.front();
  if (!can_answer(oldest.verb, reply.code)) {
    if (!has_meta_flags(oldest.verb) || !translate_to_meta(reply, oldest.is_sent_as_classic)) return false;
  }
  // memcached refuses a value that is too large as soon as it has the line.
  if (is_sending_oldest() && (reply.code != Code::error || written_ <= answered_up_to_)) return false;
  if (has_meta_flags(oldest.verb)) return reply.code == Code::error || !has_foreign_tag(reply, oldest);
  if (reply.code != Code::value) return true;

  // Hits come in the order of the line, so the keys before this one were misses.
  const Request* hit = &oldest;
  while (hit->key() != reply.key) {
    if (hit->ends_line) return false;
    hit = hit->next_of_backend;
  }
  while (awaited_.front() != hit) complete(kMiss, input);
  return true;
}

// Decides, before it takes any memory, whether a value is read at all. If not, its request is over.
bool Exchange::take_value(const protocol::ParsedReply& parsed, size_t most_value_bytes) {
  if (parsed.length - parsed.reply.line.size() > most_value_bytes + 2 * protocol::kCrlf.size()) {
    fail(take_awaited(), Failure::value_too_large);
    return false;
  }
  Request& request = *awaited_.front();
  if (request.requester->has_room_for(request, parsed.reply, parsed.length)) return true;
  request.requester->on_declined(take_awaited());
  return false;
}

void Exchange::take_reply(const Reply& reply, net::Inbox& input) {
  if (line_open_ || (is_retrieval(awaited_.front()->verb) && reply.code != Code::value)) {
    end_line(reply, input);
  } else if (counts_as_miss(reply, *awaited_.front())) {
    complete(reply.code == Code::value ? kMiss : kMetaMiss, input);
  } else {
    complete(reply, input);
  }
}

// The END, or an error in its place, answers all that is left of the line.
void Exchange::end_line(const Reply& reply, net::Inbox& input) {
  while (!line_open_) complete(reply, input);
  line_open_ = false;
}

Request& Exchange::take_awaited() {
  Request& request = awaited_.pop();
  line_open_ = request.ends_line && is_retrieval(request.verb);
  answered_up_to_ = request.stream_end;
  count(request, stats::Backend::replies);
  if (!request.is_housekeeping) record(counters_.latency, now_ - request.arrived);
  return request;
}

void Exchange::count(const Request& request, stats::Backend counter) {
  if (!request.is_housekeeping) counters_.counters.add(counter);
}

void Exchange::complete(const Reply& reply, net::Inbox& input) {
  Request& request = take_awaited();
  if (reply.code == Code::error) {
    count(request, stats::Backend::errors);
  } else if (is_lookup(request.verb)) {
    count(request, reply.is_miss() ? stats::Backend::misses : stats::Backend::hits);
  }
  request.requester->on_reply(request, reply, input);
}

void Exchange::fail(Request& request, Failure failure) {
  if (!request.is_housekeeping) counters_.count_failure(failure);
  request.requester->on_failure(request, failure);
}

void Exchange::start_stream() {
  output_.clear();
  written_ = answered_up_to_ = 0;
  line_open_ = value_accepted_ = reads_every_command_ = has_tried_login_ = false;
  login_trouble_ = {};
  version_.reset();
}

void Exchange::drop_version_question() { fail(awaited_.pop(), Failure::timeout); }

void Exchange::fail_all(Failure failure) {
  // Taken out first, because a requester may submit anew.
  for (Queue queue : {std::exchange(awaited_, {}), std::exchange(unsent_, {})}) {
    while (!queue.empty()) fail(queue.pop(), failure);
  }
}

}  // namespace ketamux::backend
