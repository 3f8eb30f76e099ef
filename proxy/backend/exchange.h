// The conversation on one backend connection: requests into bytes, and each reply back to its request. No I/O.
//
// Replies come in order, but order alone is never trusted: a reply must be of a kind that its request can draw, a VALUE
// must name a key that was asked for, and a meta reply must not carry another request's tag.
//
// A connection begins with a question for the server's version, and sends nothing more until that is answered. Old
// releases misread some meta commands, and a server that wants a login would take a client's `set` for one. Each
// connection asks for itself, since a server can be replaced between two probes. For the same reason it then asks which
// process it has reached.
//
// A server may lack commands. What is done about that is in exchange_dialects.cc.
#pragma once

#include "proxy/backend/backend_counters.h"
#include "proxy/backend/equal_reads.h"
#include "proxy/protocol/server_version.h"
#include "proxy/protocol/trial.h"
#include "proxy/security/users.h"

namespace ketamux::backend {

constexpr std::string_view kLoginWanted = "CLIENT_ERROR unauthenticated";
constexpr std::string_view kNoLogin = "it asks for a login; set backend_auth_file";

// The command's name follows. A requester gets this error in place of a bare ERROR.
constexpr std::string_view kLacksCommand = "SERVER_ERROR backend lacks the command ";

using Queue = RequestQueue<&Request::next_of_backend>;

class Exchange final : private Requester {
 public:
  Exchange(base::MemoryPool& pool, BackendCounters& counters)
      : output_(pool, net::Buffer::Use::stream), counters_(counters) {}

  void submit(Request& request) { unsent_.push(request); }
  // It is sent only if the server asks for one, because any other would store it as an item.
  void set_login(std::shared_ptr<const security::Login> login) { login_ = std::move(login); }
  void set_forwards(bool forwards) { forwards_ = forwards; }
  void set_over_tls(bool is_over_tls) { is_over_tls_ = is_over_tls; }
  // If a connection that is open already has not asked, it does so now. True if there is more to write then.
  bool set_asks_for_process(bool asks);
  void ask_for_version();
  // When that is all that is awaited.
  void drop_version_question();
  // Turns requests into bytes, a socket's worth ahead at most, and writes them until the socket is full. Without
  // `take_new`, it only finishes those that it has begun.
  net::Transfer write_to(net::Socket& socket, bool take_new);
  // Completes requests from the whole replies in `input`. False if it holds something that cannot be an answer.
  bool read_from(net::Inbox& input, size_t most_value_bytes, net::Time now);
  // After read_from() has failed: why the server lets the proxy in no further, or nothing if that was not the cause.
  [[nodiscard]] std::string_view login_trouble() const { return login_trouble_; }
  // Forgets the bytes of a socket that is gone.
  void start_stream();
  void fail_all(Failure failure);

  // Calls `visit(request, may_run)` for each write of a client's key that has no reply yet. One that the backend does
  // not have in full cannot run, if nothing more is written.
  template <typename Visit>
  void for_each_write(Visit visit) const {
    const auto is_wanted = [](const Request& request) {
      return request.writes() && !request.key().empty() && !protocol::is_own_key(request.key());
    };
    awaited_.for_each([&](const Request& request) {
      if (is_wanted(request)) visit(request, request.stream_end <= written_);
    });
    unsent_.for_each([&](const Request& request) {
      if (is_wanted(request)) visit(request, false);
    });
  }

  // Calls `visit` for each request that has not ended.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (const Queue* queue : {&awaited_, &unsent_}) {
      queue->for_each([&](Request& first) {
        for (Request* each = &first; each != nullptr; each = each->duplicate) visit(*each);
      });
    }
  }
  // Gives back each request for which `stand_in_for` has an equal one, which takes its place and gets its reply.
  // Meanwhile nothing may be submitted.
  void take_back(const std::function<Request*(Request&)>& stand_in_for);

  [[nodiscard]] size_t unsent() const { return unsent_.size(); }
  [[nodiscard]] size_t awaited() const { return awaited_.size() + duplicates_; }
  // While awaited() is not 0.
  [[nodiscard]] const Request& oldest() const { return *awaited_.front(); }
  // Positions in the bytes sent.
  [[nodiscard]] uint64_t answered_up_to() const { return answered_up_to_; }
  [[nodiscard]] uint64_t asked_up_to() const {
    return awaited_.empty() ? answered_up_to_ : awaited_.back()->stream_end;
  }
  [[nodiscard]] net::Time first_unsent_arrival() const { return unsent_.front()->arrived; }
  [[nodiscard]] bool is_greeted() const { return is_greeted_; }
  [[nodiscard]] protocol::ServerProcess process() const { return process_; }
  [[nodiscard]] const std::optional<protocol::ServerVersion>& version() const { return version_; }
  [[nodiscard]] bool awaits_version() const { return question_ != nullptr; }
  [[nodiscard]] bool is_owed_a_reply() const { return !awaited_.empty() || line_open_; }
  [[nodiscard]] bool has_output() const { return !output_.empty(); }
  [[nodiscard]] bool ever_wrote() const { return written_ != 0; }
  // Whether the backend does not yet have all of the oldest request, and so cannot be expected to answer.
  [[nodiscard]] bool is_sending_oldest() const { return !awaited_.empty() && written_ < awaited_.front()->stream_end; }

 private:
  // For its own questions.
  void on_reply(Request& request, const protocol::Reply& reply, net::Inbox& input) override;
  void on_failure(Request& /*request*/, Failure /*failure*/) override { question_.reset(); }
  void ask(const protocol::Command& command);
  void finish_greeting();
  void log_in();
  void take_process(protocol::ServerProcess process);

  void say_whether_forwarding();
  [[nodiscard]] bool can_encode() const { return !unsent_.empty() && !question_; }
  [[nodiscard]] bool is_retrieval_due() const {
    return line_open_ || (!awaited_.empty() && is_retrieval(awaited_.front()->verb) && !value_accepted_);
  }
  void pass_over_duplicates(EqualReads& reads);
  void encode_retrievals(EqualReads& reads);
  void encode_command();
  void encode(Request& request, std::string_view line);
  bool take_usual_replies(net::Inbox& input, size_t most_value_bytes);
  void pass_small_hit(const protocol::Reply& reply);
  bool find_request(protocol::Reply& reply, net::Inbox& input);
  bool take_value(const protocol::Reply& start, size_t length, size_t most_value_bytes);
  void take_reply(const protocol::Reply& reply, net::Inbox& input);
  void end_line(const protocol::Reply& reply, net::Inbox& input);
  Request& take_awaited();
  void note_refusal(const Request& request, const protocol::Reply& reply);
  void count_reply(const Request& request);
  void count_reply(net::Duration wait);
  void complete(const protocol::Reply& reply, net::Inbox& input);
  void answer(Request& request, const protocol::Reply& given, net::Inbox& input);
  void answer_duplicates(Request& first, const protocol::Reply& reply, net::Inbox& input);
  void answer_if_room(Request& request, const protocol::Reply& reply, net::Inbox& input);
  Request* part_from_duplicate(Request& request);
  void fail_with_duplicates(Request& first, Failure failure);
  void fail(Request& request, Failure failure);

  // In exchange_dialects.cc.
  enum class Taken : uint8_t { whole, not_yet, invalid };
  void encode_with_care();
  void refuse(Request& request);
  void start_trial(protocol::Verb verb);
  void take_trial_reply(const protocol::Reply& reply);
  void end_trial();
  Taken take_unusual(const protocol::ParsedReply& parsed, net::Inbox& input, size_t most_value_bytes);
  bool take_bare_error();
  Taken take_classic_hit(const protocol::ParsedReply& parsed, net::Inbox& input, size_t most_value_bytes);
  bool take_classic_reply(const protocol::Reply& reply);
  void send_again();

  // What the connection has found out about its server's commands.
  struct Dialect {
    protocol::VerbSet tried = protocol::kVerbsWithNoTrial;
    protocol::VerbSet ready = protocol::kVerbsWithNoTrial;  // that are sent as they are
    std::optional<protocol::Verb> on_trial;
    int trial_replies = 0;
    bool may_have_run_value = false;  // it has found fault with a storage line
    int step = 0;                     // of the `ma` that may create its item: an add if odd, else an incr or decr
    int next_step = 0;
  };

  Queue unsent_;
  Queue awaited_;
  size_t duplicates_ = 0;  // of those
  net::Buffer output_;
  uint64_t written_ = 0;
  uint64_t answered_up_to_ = 0;
  net::Time now_;
  Request::Ptr question_;  // for the version, the process or the login; or a fence
  std::shared_ptr<const security::Login> login_;
  std::string_view login_trouble_;
  std::optional<protocol::ServerVersion> version_;
  Dialect dialect_;
  protocol::ServerProcess process_;
  bool wants_process_ = false;
  bool is_greeted_ = false;
  bool has_tried_login_ = false;
  bool is_over_tls_ = false;
  bool forwards_ = false;
  bool has_said_forwards_ = false;
  protocol::Tag last_tag_;
  bool value_accepted_ = false;  // of the reply that is arriving
  bool line_open_ = false;       // every key of a retrieval line is answered, and its END is still to come
  BackendCounters& counters_;
};

}  // namespace ketamux::backend
