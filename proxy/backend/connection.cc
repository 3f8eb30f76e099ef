#include "proxy/backend/connection.h"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

#include "proxy/base/log.h"
#include "proxy/net/tls_socket.h"

namespace ketamux::backend {
namespace {

constexpr size_t kStartOfReply = 512;
constexpr size_t kMostBulkyReads = 8;  // in one turn
constexpr auto kSilence = std::chrono::milliseconds(5);

std::string describe(int error) {
  return error == net::Transfer::kEndOfStream || error == ESHUTDOWN ? "closed by the backend"
                                                                    : std::generic_category().message(error);
}

// Anyone who can read the stats sees this, so it shows too little of a reply to give away a key or a value.
std::string describe_bad_reply(std::string_view input) {
  const std::string_view line = input.substr(0, input.starts_with("ERROR") ? 60 : 6);
  return "it starts with '" + log::printable(line.substr(0, line.find(protocol::kCrlf))) + "'";
}

}  // namespace

Connection::Connection(net::ThreadContext& thread, BackendCounters& counters, Observer& observer)
    : thread_(thread),
      counters_(counters.counters),
      observer_(observer),
      input_(thread.memory, thread.scratch),
      exchange_(thread.memory, counters),
      timer_(thread.loop.make_timer([this] { check_timeout(); })),
      idle_timer_(thread.loop.make_timer([this] { check_idleness(); })) {}

void Connection::configure(const Settings& settings) {
  assert(thread_.loop.is_own_thread());
  exchange_.set_login(settings.credentials.login);
  exchange_.set_forwards(settings.credentials.forwards);
  if (exchange_.set_asks_for_process(settings.asks_for_process)) thread_.loop.flush_later(*this);
  has_outlived_permit_ = !is_idle() && (has_outlived_permit_ || settings.permit != settings_.permit);
  if (has_outlived_permit_ || (!settings.is_in_service && !is_idle())) thread_.loop.flush_later(*this);
  if (socket_ && settings.longest_idle != settings_.longest_idle) idle_timer_->start({});
  if (socket_ && (settings.endpoint != settings_.endpoint ||
                  settings.credentials.certified_name != settings_.credentials.certified_name)) {
    endpoint_changed_ = true;
    thread_.loop.flush_later(*this);
  }
  const bool is_new_timeout = std::exchange(settings_, settings).timeout != settings.timeout;
  if (is_new_timeout && timer_due_) start_timer();
}

void Connection::take_back(const std::function<bool(const Request&)>& is_chosen,
                           const std::function<void(Request&, Call)>& take) {
  exchange_.take_back([&](Request& read) -> Request* {
    if (read.caller == nullptr || read.reading == protocol::Reading::particular || !is_chosen(read)) return nullptr;
    Call call = Call::in_place_of(thread_, read);
    Request& stand_in = call.join(calls_);
    take(read, std::move(call));
    return &stand_in;
  });
}

void Connection::flush() {
  if (is_forbidden()) return fail(Failure::lease_lapsed, "");
  if (!settings_.is_in_service && !is_idle()) return give_up();
  note_depth();
  if (endpoint_changed_ && !exchange_.is_owed_a_reply()) close();
  if (!socket_ && (exchange_.unsent() == 0 || !dial())) return;
  is_silent_ = exchange_.is_owed_a_reply() && thread_.loop.now() - last_progress_ > kSilence;

  const bool was_idle = !exchange_.is_owed_a_reply();
  const bool was_sending_oldest = exchange_.is_sending_oldest();
  const size_t unsent = exchange_.unsent();
  const net::Transfer written = exchange_.write_to(*socket_, !endpoint_changed_);
  thread_.loop.traffic().backend_requests += static_cast<net::Duration::rep>(unsent - exchange_.unsent());
  counters_.add(stats::Backend::bytes_sent, written.bytes);
  if (written.error != 0) return lose(written.error);
  socket_->watch(true, exchange_.has_output());
  if (!exchange_.is_owed_a_reply()) return note_depth();

  // The kernel takes new requests for a frozen backend too, so only those of the oldest are progress.
  if (was_idle || (was_sending_oldest && written.bytes != 0)) last_progress_ = thread_.loop.now();
  if (held_since_) last_progress_ = *std::exchange(held_since_, std::nullopt);
  if (!timer_due_) start_timer();
  if (!timed_since_) time_a_request();
}

// The newest, so that its wait covers all that is owed.
void Connection::time_a_request() {
  timed_up_to_ = exchange_.asked_up_to();
  timed_since_ = exchange_.awaited() != 0 ? std::optional(thread_.loop.now()) : std::nullopt;
}

bool Connection::dial() {
  last_progress_ = thread_.loop.now();
  if (!settings_.endpoint) {
    fail(Failure::unresolved, "");
    return false;
  }
  auto [socket, error] = thread_.loop.dial(*settings_.endpoint);
  if (!socket) {
    fail(error == EMFILE || error == ENFILE ? Failure::out_of_descriptors : Failure::connect_failed, describe(error));
    return false;
  }
  socket_ = std::move(socket);
  socket_->reset_on_close();  // or after a crash, the kernel would deliver its writes minutes later, when a cut ends
  if (const auto& [tls, name, login, forwards] = settings_.credentials; tls)
    socket_ = std::make_unique<net::TlsSocket>(thread_, std::move(socket_),
                                               tls->connect(name, settings_.endpoint->text()), nullptr);
  socket_->set_handler(*this);
  exchange_.set_over_tls(settings_.credentials.tls != nullptr);
  if (settings_.greets) exchange_.ask_for_version();
  counters_.add(stats::Backend::connections);
  if (settings_.longest_idle != net::Duration()) idle_timer_->start(settings_.longest_idle);
  return true;
}

// Of a reply that is likely to be bulky, only the start is read at first. Its value then goes straight into a block of
// its own, and is never copied.
void Connection::on_readable() {
  for (size_t budget = kMostBulkyReads; budget > 0; --budget) {
    const bool is_bulky = exchange_.awaited() != 0 && exchange_.oldest().is_bulky;
    read_once(is_bulky ? kStartOfReply : thread_.scratch.size());
    if (!is_bulky || !input_.was_filled() || !socket_ || !exchange_.is_owed_a_reply()) break;
  }
  if (input_.was_filled() && exchange_.is_owed_a_reply()) thread_.loop.traffic().has_unread_input = true;
}

void Connection::read_once(size_t most) {
  const net::Transfer got = input_.fill(*socket_, most);
  if (got.error != 0) {
    lose(got.error);
  } else if (is_forbidden()) {
    fail(Failure::lease_lapsed, "");
  } else {
    take_input(got.bytes);
  }
}

void Connection::take_input(size_t bytes) {
  counters_.add(stats::Backend::bytes_received, bytes);
  thread_.loop.traffic().backend_bytes += static_cast<net::Duration::rep>(bytes);
  if (bytes != 0) {
    last_progress_ = thread_.loop.now();
    is_silent_ = false;
    if (!std::exchange(has_heard_, true)) observer_.on_connected();
  }
  if (!exchange_.read_from(input_, settings_.most_value_bytes, thread_.loop.now())) {
    if (!exchange_.login_trouble().empty())
      return fail(Failure::unauthenticated, std::string(exchange_.login_trouble()));
    return fail(Failure::bad_reply, describe_bad_reply(input_.view()));
  }
  is_checking_ = is_checking_ && exchange_.awaits_version();
  input_.park();
  note_depth();
  if (timed_since_ && exchange_.answered_up_to() >= timed_up_to_) {
    round_trip_ = wait();
    best_round_trip_ = std::min(best_round_trip_, *round_trip_);
    thread_.loop.traffic().note_queueing(*round_trip_ - best_round_trip_);
    time_a_request();
  }
  if (input_.expected() >= kBulkyBytes) observer_.on_bulky_reply();
  if (exchange_.unsent() != 0 || endpoint_changed_ || exchange_.awaits_version()) thread_.loop.flush_later(*this);
}

void Connection::start_timer() {
  timer_due_ = std::max(last_progress_ + settings_.timeout, thread_.loop.now());
  timer_->start(*timer_due_ - thread_.loop.now());
}

void Connection::check_timeout() {
  const net::Time now = thread_.loop.now();
  const auto is_overdue = [&] { return exchange_.is_owed_a_reply() && now - last_progress_ >= settings_.timeout; };
  // A timer that fires this late shows that the proxy itself stood still, perhaps with the whole machine.
  constexpr auto kPause = std::chrono::milliseconds(100);
  if (now - *std::exchange(timer_due_, std::nullopt) > kPause) last_progress_ = now;
  if (is_overdue()) on_readable();  // the reply may have come since the loop last looked

  if (is_overdue() && is_checking_) {
    counters_.add(stats::Backend::dead_connections);
    if (exchange_.unsent() != 0) held_since_ = std::max(last_progress_, exchange_.first_unsent_arrival());
    socket_->reset_on_close();
    drop_idle();
  } else if (is_overdue()) {
    const auto waited = std::chrono::duration_cast<std::chrono::milliseconds>(settings_.timeout).count();
    fail(Failure::timeout, fmt::format("no {} in {} ms", exchange_.ever_wrote() ? "reply" : "connection", waited));
  } else if (exchange_.is_owed_a_reply()) {
    start_timer();
  }
}

void Connection::check_idleness() {
  if (!socket_ || settings_.longest_idle == net::Duration()) return;
  const net::Duration left = last_progress_ + settings_.longest_idle - thread_.loop.now();
  idle_timer_->start(left > net::Duration() ? left : settings_.longest_idle);
  if (left > net::Duration() || exchange_.is_owed_a_reply() || exchange_.unsent() != 0) return;
  if (!observer_.keeps_idle_connection() || !settings_.is_in_service) return close();
  is_checking_ = true;
  last_progress_ = thread_.loop.now();
  exchange_.ask_for_version();
  thread_.loop.flush_later(*this);
}

// No request was lost, and the next one dials again.
void Connection::drop_idle() {
  if (exchange_.awaits_version()) exchange_.drop_version_question();
  close();
  thread_.loop.flush_later(*this);
}

void Connection::lose(int error) {
  if (error == ERESTART && !exchange_.ever_wrote()) return drop_idle();
  if (exchange_.awaited() == 0 || is_checking_) {
    drop_idle();
    return observer_.on_idle_close();
  }
  if (!socket_->trouble().empty()) return fail(Failure::tls_failed, std::string(socket_->trouble()));
  if (!exchange_.ever_wrote()) return fail(Failure::connect_failed, describe(error));
  const bool may_expect_tls = !has_heard_ && !settings_.credentials.tls;
  if (net::is_closed_by_peer(error)) socket_.reset();
  fail(Failure::connection_lost, describe(error) + (may_expect_tls ? "; if it expects TLS, set backend_tls" : ""));
}

void Connection::fail(Failure failure, std::string detail) {
  held_since_.reset();
  has_outlived_permit_ = false;
  observer_.on_fault({failure, std::move(detail), last_progress_, thread_.loop.now()}, exchange_, std::move(socket_));
  close();
  exchange_.fail_all(failure);
  note_depth();
}

void Connection::close() {
  socket_.reset();
  input_.clear();
  exchange_.start_stream();
  timed_since_.reset();
  best_round_trip_ = net::Duration::max();
  endpoint_changed_ = has_heard_ = is_checking_ = false;
}

}  // namespace ketamux::backend
