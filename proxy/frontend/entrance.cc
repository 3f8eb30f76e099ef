#include "proxy/frontend/entrance.h"

#include "proxy/base/log.h"
#include "proxy/net/alarm.h"
#include "proxy/protocol/binary.h"
#include "proxy/protocol/login.h"
#include "proxy/security/users.h"

namespace ketamux::frontend {
namespace {

using namespace std::chrono_literals;
using security::GuessBrake;

constexpr auto kTimeToGetIn = 10s;
// When others wait for its place.
constexpr auto kPatienceWithHandshake = 1s;
constexpr auto kQueueTick = 10ms;

}  // namespace

struct Entrance::Visitor final : net::SocketHandler {
  explicit Visitor(net::Loop& loop) : news(loop), deadline(loop.make_timer([this] { dismiss("it took too long"); })) {}

  void on_readable() override { news.raise(); }
  void on_writable() override {}
  void dismiss(std::string_view why) {
    dismissal = why;
    news.raise();
  }
  auto wait() {
    news.lower();
    return news.wait();
  }
  void take(std::unique_ptr<net::Socket> next) {
    socket = std::move(next);
    socket->set_handler(*this);
    socket->watch(true, false);
  }
  // Answers are small, so a socket that does not take one has a peer that reads none.
  [[nodiscard]] bool say(std::string_view answer) const {
    const iovec piece{const_cast<char*>(answer.data()), answer.size()};
    return socket->write({&piece, 1}).bytes == answer.size();
  }
  // False if the connection has ended.
  bool read(std::span<char> scratch) {
    const net::Transfer got = socket->read(scratch.first(protocol::kLongestLogin - input.size()));
    input.append(scratch.data(), got.bytes);
    return got.error == 0;
  }

  net::Alarm news;
  std::unique_ptr<net::Timer> deadline;
  std::unique_ptr<net::Socket> socket;
  net::TlsSocket* tls = nullptr;
  std::list<Visitor*>::iterator place;  // in queued_ or shaking_
  bool has_turn = false;
  std::string listener;
  std::string input;
  security::LoginId login;
  std::string_view dismissal;
};

Entrance::Entrance(Worker& worker, GuessBrake& brake)
    : worker_(worker),
      context_(worker.context()),
      brake_(brake),
      queue_timer_(context_.thread.loop.make_timer([this] { start_handshakes(); })),
      closing_timer_(context_.thread.loop.make_timer([this] {
        for (Visitor* const visitor : visitors_) visitor->dismiss("the proxy is stopping");
      })) {}

// The listener of a client that another process has passed on may be gone, or ask for more than it did there.
void Entrance::receive(std::unique_ptr<net::Socket> socket, const ClientState& state) {
  filters::Listener* const listener = context_.router.listener(state.listener);
  if (listener == nullptr) return;
  const conf::Admission& admission = listener->admission();
  if (!admission.needs_tls && (!state.login.empty() || !admission.needs_login))
    return worker_.serve(std::move(socket), state);
  const bool can_start_over = state.output.empty() && state.bytes_to_skip == 0 && !state.is_skipping_text_value &&
                              state.input.size() <= (admission.needs_tls ? 0 : protocol::kLongestLogin);
  if (can_start_over && worker_.count_in(*socket)) tasks_.start(attend(std::move(socket), *listener, state.input));
}

void Entrance::add_client_states(std::vector<ClientState>& states) const {
  for (const Visitor* const visitor : visitors_) {
    if (const int descriptor = visitor->socket->descriptor(); descriptor >= 0)
      states.push_back({.listener = visitor->listener, .descriptor = descriptor, .input = visitor->input});
  }
}

base::Task<> Entrance::attend(std::unique_ptr<net::Socket> socket, filters::Listener& listener, std::string input) {
  Visitor visitor(context_.thread.loop);
  visitor.listener = listener.address();
  visitor.input = std::move(input);
  const auto entry = visitors_.insert(visitors_.end(), &visitor);
  visitor.deadline->start(kTimeToGetIn);
  visitor.take(std::move(socket));
  bool is_admitted = true;
  if (listener.admission().needs_tls) is_admitted = co_await shake_hands(visitor, listener.admission().context);
  if (is_admitted && listener.admission().needs_login) is_admitted = co_await log_in(visitor, listener);

  visitors_.erase(entry);
  --context_.stats.clients;
  if (is_admitted)
    worker_.serve(std::move(visitor.socket),
                  {.listener = visitor.listener, .login = visitor.login, .input = visitor.input});
  if (when_done_ && visitors_.empty()) std::exchange(when_done_, nullptr)();
}

base::Task<bool> Entrance::shake_hands(Visitor& visitor, conf::TlsContextPtr tls) {
  co_await visitor.wait();  // one that says nothing costs nothing
  visitor.socket->watch(false, false);
  visitor.place = queued_.insert(queued_.end(), &visitor);
  start_handshakes();
  while (!visitor.has_turn && visitor.dismissal.empty()) co_await visitor.wait();

  const std::string peer = visitor.socket->peer();
  net::Socket& plain = *visitor.socket;
  int error = 0;
  if (visitor.dismissal.empty()) {
    if (!handshaker_) handshaker_.emplace(context_.thread.loop);
    visitor.tls = new net::TlsSocket(context_.thread, std::move(visitor.socket), tls->accept(), &*handshaker_);
    visitor.take(std::unique_ptr<net::Socket>(visitor.tls));
    while (visitor.dismissal.empty() && !visitor.tls->is_established() && (error = visitor.tls->read({}).error) == 0)
      co_await visitor.wait();
  }
  (visitor.has_turn ? shaking_ : queued_).erase(visitor.place);
  if (!queued_.empty()) queue_timer_->start({});
  if (error == 0 && visitor.dismissal.empty()) {
    context_.counters.add(stats::Proxy::tls_handshakes);
    if (visitor.tls->is_resumed()) context_.counters.add(stats::Proxy::tls_resumptions);
    co_return true;
  }

  // One that only closes is most likely a balancer's check.
  const std::string_view why = error == 0 ? visitor.dismissal : visitor.socket->trouble();
  if (why.empty()) co_return false;
  context_.counters.add(stats::Proxy::tls_failures);
  static log::ThrottleByCause failures;
  failures.of(why).warn("no TLS with the client at {}: {}", peer, why);
  constexpr std::string_view kHint = "SERVER_ERROR this port expects TLS\r\n";
  const iovec hint{const_cast<char*>(kHint.data()), kHint.size()};
  if (why == security::kPlainText) plain.write({&hint, 1});
  co_return false;
}

// Handshakes may take an eighth of the memory. They leave its last quarter alone if it is connections that fill it.
bool Entrance::has_room_for_handshake() const {
  const size_t limit = memory().budget().limit;
  const size_t taken = shaking_.size() * net::TlsStream::kBytesInHandshake;
  const bool is_crowded = context_.stats.clients * net::TlsStream::kBytesAtRest > limit / 2;
  return taken < limit / 8 / context_.stats.threads && memory().free() > (is_crowded ? limit / 4 : limit / 32);
}

void Entrance::start_handshakes() {
  while (!queued_.empty() && has_room_for_handshake()) {
    shaking_.splice(shaking_.end(), queued_, queued_.begin());
    shaking_.back()->has_turn = true;
    shaking_.back()->news.raise();
  }
  if (queued_.empty()) return;
  queue_timer_->start(kQueueTick);
  const Visitor* const oldest = shaking_.empty() ? nullptr : shaking_.front();
  if (oldest != nullptr && oldest->tls != nullptr && oldest->tls->time_awaiting_peer() > kPatienceWithHandshake)
    shaking_.front()->dismiss("it was slow while others waited");
}

base::Task<bool> Entrance::log_in(Visitor& visitor, const filters::Listener& listener) {
  static log::Throttle failures;
  const std::string peer = visitor.socket->peer();
  std::optional<bool> is_binary;
  for (net::Duration pause = GuessBrake::kInterval; visitor.dismissal.empty();) {
    if (!is_binary && !visitor.input.empty()) is_binary = visitor.input.front() == protocol::kRequestMagic;
    const auto message = protocol::parse_login(visitor.input, is_binary.value_or(false));
    if (!message) {
      visitor.socket->watch(true, false);
      co_await visitor.wait();
      if (visitor.read(context_.thread.scratch)) continue;
      co_return false;
    }
    if (const auto& attempt = message->attempt) {
      const auto& users = listener.admission().users;  // a reload may have changed them, or ended the need
      visitor.login = security::id_of(attempt->user, attempt->password);
      const auto verdict = brake_.judge(peer.substr(0, peer.rfind(':')), attempt->user, context_.thread.loop.now(),
                                        [&] { return !users || users->admits(visitor.login); });
      if (verdict == GuessBrake::Verdict::too_soon) {
        visitor.socket->watch(false, false);
        visitor.news.set(std::exchange(pause, std::min<net::Duration>(pause * 5 / 4, 1s)));
        co_await visitor.wait();
        continue;
      }
      if (verdict == GuessBrake::Verdict::right) {
        context_.counters.add(stats::Proxy::logins);
        log::debug("{} has logged in from {}", attempt->user, peer);
        visitor.input.erase(0, message->length);
        co_return visitor.say(attempt->welcome);
      }
      context_.counters.add(stats::Proxy::failed_logins);
      failures.warn("the client at {} gave a wrong user or password", peer);  // the name may be a misplaced password
    }
    if (!visitor.say(message->answer)) co_return false;
    if (message->closes) {
      co_await linger(visitor);
      co_return false;
    }
    visitor.input.erase(0, message->length);
  }
  static log::Throttle dismissals;
  dismissals.warn("closed the client at {} before its login: {}", peer, visitor.dismissal);
  co_return false;
}

// Closing a socket with unread input resets it, and the peer could lose the last answer.
base::Task<> Entrance::linger(Visitor& visitor) {
  visitor.socket->end_writing();
  visitor.socket->watch(true, false);
  while (visitor.dismissal.empty() && visitor.socket->read(context_.thread.scratch).error == 0) co_await visitor.wait();
}

void Entrance::finish_up(std::function<void()> done) {
  if (visitors_.empty()) return done();
  when_done_ = std::move(done);
  closing_timer_->start(1s);
}

}  // namespace ketamux::frontend
