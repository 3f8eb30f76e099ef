#include "proxy/frontend/authenticator.h"

#include "proxy/base/log.h"
#include "proxy/net/alarm.h"
#include "proxy/protocol/binary.h"
#include "proxy/protocol/login.h"
#include "proxy/security/users.h"

namespace ketamux::frontend {
namespace {

using namespace std::chrono_literals;
using security::LoginThrottle;

constexpr auto kAdmissionTimeout = 10s;
// When others wait for their turn.
constexpr auto kLongestHandshakeStall = 1s;
constexpr auto kQueueTick = 10ms;

}  // namespace

struct Authenticator::PendingClient final : net::SocketHandler {
  explicit PendingClient(net::Loop& loop)
      : wake_up(loop), deadline(loop.make_timer([this] { close("it took too long"); })) {}

  void on_readable() override { wake_up.raise(); }
  void on_writable() override {}
  void close(std::string_view why) {
    reason_to_close = why;
    wake_up.raise();
  }
  auto wait() {
    wake_up.lower();
    return wake_up.wait();
  }
  void take(std::unique_ptr<net::Socket> next) {
    socket = std::move(next);
    socket->set_handler(*this);
    socket->watch(true, false);
  }
  // Answers are small, so a socket that does not take one has a peer that reads none.
  [[nodiscard]] bool send(std::string_view answer) const {
    const iovec piece{const_cast<char*>(answer.data()), answer.size()};
    return socket->write({&piece, 1}).bytes == answer.size();
  }
  // False if the connection has ended.
  bool read(std::span<char> scratch) {
    const net::Transfer got = socket->read(scratch.first(protocol::kLongestLogin - input.size()));
    input.append(scratch.data(), got.bytes);
    return got.error == 0;
  }

  net::Alarm wake_up;
  std::unique_ptr<net::Timer> deadline;
  std::unique_ptr<net::Socket> socket;
  net::TlsSocket* tls = nullptr;
  std::list<PendingClient*>::iterator position;  // in queued_ or in_handshake_
  bool has_turn = false;
  std::string listener;
  std::string input;
  security::LoginId login;
  std::string_view reason_to_close;
};

Authenticator::Authenticator(Worker& worker, LoginThrottle& throttle)
    : worker_(worker),
      context_(worker.context()),
      login_throttle_(throttle),
      queue_timer_(context_.thread.loop.make_timer([this] { start_handshakes(); })),
      closing_timer_(context_.thread.loop.make_timer([this] {
        for (PendingClient* const client : pending_) client->close("the proxy is stopping");
      })) {}

// The listener of a client that another process has passed on may be gone, or ask for more than it did there.
void Authenticator::receive(std::unique_ptr<net::Socket> socket, const ClientState& state) {
  filters::Listener* const listener = context_.router.listener(state.listener);
  if (listener == nullptr) return;
  const conf::Admission& admission = listener->admission();
  if (!admission.needs_tls && (!state.login.empty() || !admission.needs_login))
    return worker_.serve(std::move(socket), *listener, state);
  const bool can_start_over = state.output.empty() && state.bytes_to_skip == 0 && !state.is_skipping_text_value &&
                              state.input.size() <= (admission.needs_tls ? 0 : protocol::kLongestLogin);
  if (can_start_over && worker_.count_client(*socket)) tasks_.start(admit(std::move(socket), *listener, state.input));
}

void Authenticator::add_client_states(std::vector<ClientState>& states) const {
  for (const PendingClient* const client : pending_) {
    if (const int descriptor = client->socket->descriptor(); descriptor >= 0)
      states.push_back({.listener = client->listener, .descriptor = descriptor, .input = client->input});
  }
}

base::Task<> Authenticator::admit(std::unique_ptr<net::Socket> socket, filters::Listener& listener, std::string input) {
  PendingClient client(context_.thread.loop);
  client.listener = listener.address();
  client.input = std::move(input);
  const auto entry = pending_.insert(pending_.end(), &client);
  client.deadline->start(kAdmissionTimeout);
  client.take(std::move(socket));
  bool is_admitted = true;
  if (listener.admission().needs_tls) is_admitted = co_await handshake(client, listener.admission().context);
  if (is_admitted && listener.admission().needs_login) is_admitted = co_await log_in(client, listener);

  pending_.erase(entry);
  --context_.stats.clients;
  if (is_admitted)
    worker_.serve(std::move(client.socket), listener,
                  {.listener = client.listener, .login = client.login, .input = client.input});
  if (when_done_ && pending_.empty()) std::exchange(when_done_, nullptr)();
}

base::Task<bool> Authenticator::handshake(PendingClient& client, conf::TlsContextPtr tls) {
  co_await client.wait();  // one that says nothing costs nothing
  client.socket->watch(false, false);
  client.position = queued_.insert(queued_.end(), &client);
  start_handshakes();
  while (!client.has_turn && client.reason_to_close.empty()) co_await client.wait();

  const std::string peer = client.socket->peer();
  net::Socket& plain = *client.socket;
  int error = 0;
  if (client.reason_to_close.empty()) {
    if (!handshaker_) handshaker_.emplace(context_.thread.loop);
    client.tls = new net::TlsSocket(context_.thread, std::move(client.socket), tls->accept(), &*handshaker_);
    client.take(std::unique_ptr<net::Socket>(client.tls));
    while (client.reason_to_close.empty() && !client.tls->is_established() && (error = client.tls->read({}).error) == 0)
      co_await client.wait();
  }
  (client.has_turn ? in_handshake_ : queued_).erase(client.position);
  if (!queued_.empty()) queue_timer_->start({});
  if (error == 0 && client.reason_to_close.empty()) {
    context_.counters.add(stats::Proxy::tls_handshakes);
    if (client.tls->is_resumed()) context_.counters.add(stats::Proxy::tls_resumptions);
    co_return true;
  }

  // One that only closes is most likely a balancer's check.
  const std::string_view why = error == 0 ? client.reason_to_close : client.socket->trouble();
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
bool Authenticator::has_room_for_handshake() const {
  const size_t limit = memory().budget().limit;
  const size_t taken = in_handshake_.size() * net::TlsStream::kBytesInHandshake;
  const bool is_crowded = memory().budget().tls_at_rest + taken > limit / 2;
  return taken < limit / 8 / context_.stats.threads && memory().free() > (is_crowded ? limit / 4 : limit / 32);
}

void Authenticator::start_handshakes() {
  while (!queued_.empty() && has_room_for_handshake()) {
    in_handshake_.splice(in_handshake_.end(), queued_, queued_.begin());
    in_handshake_.back()->has_turn = true;
    in_handshake_.back()->wake_up.raise();
  }
  if (queued_.empty()) return;
  queue_timer_->start(kQueueTick);
  const PendingClient* const oldest = in_handshake_.empty() ? nullptr : in_handshake_.front();
  if (oldest != nullptr && oldest->tls != nullptr && oldest->tls->time_awaiting_peer() > kLongestHandshakeStall)
    in_handshake_.front()->close("it was slow while others waited");
}

base::Task<bool> Authenticator::log_in(PendingClient& client, const filters::Listener& listener) {
  static log::Throttle failures;
  const std::string peer = client.socket->peer();
  std::optional<bool> is_binary;
  for (net::Duration pause = LoginThrottle::kInterval; client.reason_to_close.empty();) {
    if (!is_binary && !client.input.empty()) is_binary = client.input.front() == protocol::kRequestMagic;
    const auto message = protocol::parse_login(client.input, is_binary.value_or(false));
    if (!message) {
      client.socket->watch(true, false);
      co_await client.wait();
      if (client.read(context_.thread.scratch)) continue;
      co_return false;
    }
    if (const auto& attempt = message->attempt) {
      const auto& users = listener.admission().users;  // a reload may have changed them, or ended the need
      client.login = security::id_of(attempt->user, attempt->password);
      const auto verdict =
          login_throttle_.judge(peer.substr(0, peer.rfind(':')), attempt->user, context_.thread.loop.now(),
                                [&] { return !users || users->admits(client.login); });
      if (verdict == LoginThrottle::Verdict::too_soon) {
        client.socket->watch(false, false);
        client.wake_up.set(std::exchange(pause, std::min<net::Duration>(pause * 5 / 4, 1s)));
        co_await client.wait();
        continue;
      }
      if (verdict == LoginThrottle::Verdict::right) {
        context_.counters.add(stats::Proxy::logins);
        log::debug("{} has logged in from {}", attempt->user, peer);
        client.input.erase(0, message->length);
        co_return client.send(attempt->success);
      }
      context_.counters.add(stats::Proxy::failed_logins);
      failures.warn("the client at {} gave a wrong user or password", peer);  // the name may be a misplaced password
    }
    if (!client.send(message->answer)) co_return false;
    if (message->closes) {
      co_await linger(client);
      co_return false;
    }
    client.input.erase(0, message->length);
  }
  static log::Throttle closings;
  closings.warn("closed the client at {} before its login: {}", peer, client.reason_to_close);
  co_return false;
}

// Closing a socket with unread input resets it, and the peer could lose the last answer.
base::Task<> Authenticator::linger(PendingClient& client) {
  client.socket->end_writing();
  client.socket->watch(true, false);
  while (client.reason_to_close.empty() && client.socket->read(context_.thread.scratch).error == 0)
    co_await client.wait();
}

void Authenticator::finish_up(std::function<void()> done) {
  if (pending_.empty()) return done();
  when_done_ = std::move(done);
  closing_timer_->start(1s);
}

}  // namespace ketamux::frontend
