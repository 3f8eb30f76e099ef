// The part of an Exchange that deals with servers which lack commands, or read them in an older way.
#include "proxy/backend/exchange.h"
#include "proxy/protocol/cas.h"
#include "proxy/protocol/classic_wording.h"
#include "proxy/protocol/keys.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::backend {
namespace {

using protocol::Code;
using protocol::Reply;
using protocol::Verb;
using protocol::Wording;

// One to its line, and one to its value.
constexpr int kMostTrialReplies = 2;
// Each further one needs another client to create or delete the counter at just that moment.
constexpr int kMostSteps = 8;

// A *fence* is a question whose answer no other command draws, and so marks where the replies before it end. A `get` is
// the second choice, because another proxy may have no server for its key.
protocol::Command fence_for(const protocol::ServerVersion& server) {
  if (!server.lacking.has(Verb::version)) return protocol::kVersionCommand;
  return {.verb = Verb::get, .key = protocol::kTrialKey, .line = "get ketamux:trial"};
}

Verb verb_of(std::string_view line) { return protocol::verb_named(protocol::next_token(line)); }

std::string error_for_lack_of(const Request& request) {
  const Verb verb = request.verb == Verb::get ? Verb::gets : request.verb;
  return std::string(kLacksCommand).append(protocol::kVerbNames[static_cast<size_t>(verb)]).append(protocol::kCrlf);
}

Reply reply_in(const std::string& bytes) { return protocol::parse_reply(bytes, "").reply; }

}  // namespace

[[gnu::noinline]] void Exchange::encode_with_care() {
  if (!version_) return ask_for_version();
  Request& request = *unsent_.front();
  protocol::Line line;
  Wording wording = reword_for(*version_, request.command(), line);
  const bool is_classic = wording == Wording::classic;
  // Only the proxy itself wants no more of an `me` than the CAS.
  if (is_classic && request.verb == Verb::me && !request.is_housekeeping) wording = Wording::impossible;
  if (wording == Wording::impossible) return refuse(unsent_.pop());
  const Verb verb = verb_of(line.view());
  if (!dialect_.tried.has(verb) && !version_->is_ketamux) return start_trial(verb);
  if (version_->lacking.has(verb)) return refuse(unsent_.pop());
  if (!is_meta(verb) || version_->reads_every_command()) dialect_.ready.add(verb);

  const bool has_steps = is_classic && creates_counter(request.command());
  if (has_steps) dialect_.step = std::exchange(dialect_.next_step, 0);
  if (has_steps && dialect_.step % 2 == 1) write_counter_creation(request.command(), line);
  request.is_sent_as_classic = is_classic;
  encode(unsent_.pop(), line.view());
  if (has_steps) ask(fence_for(*version_));  // so that nothing passes its next step
}

void Exchange::refuse(Request& request) {
  net::Inbox nothing(output_.pool(), {});
  // No key that is not text can have been stored there.
  const bool cannot_exist =
      !protocol::is_text_key(request.key()) && (!version_->has_final_meta_syntax() || version_->lacking.has(Verb::ms));
  if (cannot_exist && !request.writes()) return request.requester->on_reply(request, protocol::kMetaMiss, nothing);
  const bool is_too_old = cannot_exist || (is_meta(request.verb) && !version_->lacking.has(request.verb));
  // A client would be told of a failed read as a miss, and never learn why.
  const bool is_clients_read = !request.is_housekeeping && (request.verb == Verb::mg || request.verb == Verb::me);
  if (is_too_old && (cannot_exist || !is_clients_read)) return fail(request, Failure::unsupported);
  const std::string error = is_too_old ? "SERVER_ERROR " + std::string(meaning_of(Failure::unsupported).reason) + "\r\n"
                                       : error_for_lack_of(request);
  note_refusal(request, reply_in(error));
  request.data.clear();
  request.requester->on_reply(request, reply_in(error), nothing);
}

void Exchange::start_trial(Verb verb) {
  dialect_.on_trial = verb;
  dialect_.trial_replies = 0;
  output_.append(trial_of(verb));
  ask(fence_for(*version_));
}

// Of a reply that comes while the fence is the oldest request.
void Exchange::take_trial_reply(const Reply& reply) {
  ++dialect_.trial_replies;
  if (reply.code == Code::unknown_command) version_->lacking.add(*dialect_.on_trial);
}

// Whatever its words, a server that answers the value too has read it as a command.
void Exchange::end_trial() {
  if (const std::optional<Verb> verb = std::exchange(dialect_.on_trial, std::nullopt)) {
    dialect_.tried.add(*verb);
    if (dialect_.trial_replies != 1) version_->lacking.add(*verb);
  }
  finish_greeting();
}

// For a reply that memcached could not give to the oldest request.
[[gnu::noinline]] Exchange::Taken Exchange::take_unusual(const protocol::ParsedReply& parsed, net::Inbox& input,
                                                         size_t most_value_bytes) {
  if (line_open_) return Taken::invalid;
  const Request& oldest = *awaited_.front();
  const Reply& reply = parsed.reply;
  bool is_taken = false;
  if (&oldest == question_.get() && dialect_.on_trial) {
    is_taken = reply.code != Code::value && reply.code != Code::va && dialect_.trial_replies < kMostTrialReplies;
    take_trial_reply(reply);
  } else if (is_sending_oldest()) {
    return Taken::invalid;
  } else if (reply.code == Code::unknown_command) {
    is_taken = take_bare_error();
  } else if (oldest.is_sent_as_classic) {
    if (reply.code == Code::value) return take_classic_hit(parsed, input, most_value_bytes);
    is_taken = take_classic_reply(reply);
  }
  if (is_taken) input.consume(parsed.length);
  return is_taken ? Taken::whole : Taken::invalid;
}

// It is also what a value draws that is read as a command, and then nobody knows how many more replies are to come. So
// it is believed only where no value can have been.
bool Exchange::take_bare_error() {
  const Request& oldest = *awaited_.front();
  const bool is_add = oldest.is_sent_as_classic && creates_counter(oldest.command()) && dialect_.step % 2 == 1;
  const bool is_get = oldest.verb == Verb::get && !asks_for_cas(oldest);
  if (is_storage(oldest.verb) || is_add || is_get || dialect_.may_have_run_value) return false;
  const std::string error = error_for_lack_of(oldest);
  net::Inbox nothing(output_.pool(), {});
  take_reply(reply_in(error), nothing);
  return true;
}

// A value that is not wanted is thrown away as it arrives.
Exchange::Taken Exchange::take_classic_hit(const protocol::ParsedReply& parsed, net::Inbox& input,
                                           size_t most_value_bytes) {
  const Request& oldest = *awaited_.front();
  const Reply& hit = parsed.reply;
  const bool is_look = oldest.verb == Verb::me;
  if ((!is_look && oldest.verb != Verb::mg) || hit.key != oldest.key()) return Taken::invalid;
  const bool wants_value = is_look || flag_in(oldest.command(), 'v');
  if (!wants_value || value_accepted_ || take_value(hit, parsed.length, most_value_bytes)) {
    value_accepted_ = wants_value && parsed.status == protocol::ParsedReply::Status::partial_body;
    if (value_accepted_) {
      input.expect(parsed.length);
      return Taken::not_yet;
    }
    is_look ? complete(hit, input) : void(take_classic_reply(hit));
  }
  input.consume(parsed.length);
  line_open_ = true;
  return Taken::whole;
}

bool Exchange::take_classic_reply(const Reply& reply) {
  const protocol::Command command = awaited_.front()->command();
  const Code setback = dialect_.step % 2 == 1 ? Code::not_stored : Code::not_found;
  if (creates_counter(command) && reply.code == setback && dialect_.step + 1 < kMostSteps) {
    send_again();
    return true;
  }
  const std::string bytes = meta_reply_for(command, reply);
  net::Inbox nothing(output_.pool(), {});
  if (!bytes.empty()) complete(reply_in(bytes), nothing);
  return !bytes.empty();
}

// The oldest request has had no effect so far. Only its fence was sent after it.
void Exchange::send_again() {
  dialect_.next_step = dialect_.step + 1;
  Queue later = std::exchange(unsent_, {});
  unsent_.push(take_awaited());
  while (!later.empty()) unsent_.push(later.pop());
}

}  // namespace ketamux::backend
