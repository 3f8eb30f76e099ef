#include "proxy/frontend/client.h"

#include "proxy/base/log.h"

namespace ketamux::frontend {
namespace {

constexpr size_t kWorthSending = size_t{32} << 10;
constexpr std::chrono::seconds kLongestLinger(5);

}  // namespace

Client::Client(Context& context, filters::Listener& listener, std::unique_ptr<net::Socket> socket,
               security::LoginId login, std::function<void()> on_gone)
    : context_(context),
      socket_(std::move(socket)),
      login_(std::move(login)),
      on_gone_(std::move(on_gone)),
      input_(context.thread.memory, context.thread.scratch),
      pipeline_(context, listener, *this),
      reader_(context, input_, pipeline_) {
  socket_->set_handler(*this);
  socket_->watch(true, false);
}

const std::string& Client::address() {
  if (address_.empty()) address_ = socket_ ? socket_->peer() : "a closed connection";
  return address_;
}

stats::ClientFigures Client::figures() {
  const RateMeter::Totals now = totals();
  const RateMeter::Rates rates = meter_.rates(now);
  return {address(),
          pipeline_.listener().address(),
          std::chrono::duration<double>(now.time - meter_.began()).count(),
          now.requests,
          bytes_read_,
          bytes_moved_ - bytes_read_,
          rates.requests,
          rates.bytes};
}

void Client::finish_up() {
  finishing_up_ = true;
  hurry_if_ending();
  if (state_ == State::reading) on_readable();
  context_.thread.loop.flush_later(*this);
}

// The last gate refers to the last config, so it goes in any case.
void Client::reconfigure() {
  pipeline_.set_gate(nullptr);
  if (!socket_) return;
  static log::ThrottleByCause closings;
  std::string_view why;
  if (context_.router.is_revoked(login_)) {
    why = "its login is no longer in users_file";
  } else {
    take_gate(context_.router.gate_for(pipeline_.listener(), login_, *socket_));
    if (pipeline_.gate() != nullptr && pipeline_.gate()->is_one_too_many())
      why = "its user has more clients than 'access' allows";
  }
  if (why.empty()) return;
  closings.of(why).warn("closed the client at {}: {}", address(), why);
  disconnect();
}

void Client::take_gate(std::unique_ptr<filters::UserGate> gate) {
  pipeline_.set_gate(std::move(gate));
  hurry_if_ending();
}

// A client that waits for its turn looks again, since its rate may be another now.
void Client::hurry_if_ending() {
  if (pipeline_.gate() != nullptr) pipeline_.gate()->set_hurried(is_pausing_ || finishing_up_);
  if (state_ == State::needs_time) turn_timer_->start({});
}

[[gnu::noinline]] void Client::wait_for_turn() {
  state_ = State::needs_time;
  input_.park();
  pipeline_.gate()->count(stats::User::rate_waits);
  const auto go_on = [this] {
    if (state_ != State::needs_time) return;
    state_ = State::needs_room;
    last_read_ = context_.thread.loop.now();  // the wait is no backend's
    context_.thread.loop.flush_later(*this);
  };
  if (!turn_timer_) turn_timer_ = context_.thread.loop.make_timer(go_on);
  turn_timer_->start(pipeline_.gate()->may_go_on_at() - context_.thread.loop.now());
}

void Client::on_readable() {
  if (state_ == State::lingering) return discard_input();
  const net::Transfer got = input_.fill(*socket_, allowance::read(context_.thread.memory));
  if (got.error == net::Transfer::kEndOfStream) return drain();
  if (got.error != 0) return disconnect();
  on_input(got.bytes);
}

void Client::restore(const ClientState& state) {
  reader_.restore(state);
  if (!state.output.empty()) pipeline_.add_answer(state.output);
  if (!state.input.empty()) on_input(state.input.size());
}

void Client::set_paused(bool is_paused) {
  is_pausing_ = is_paused;
  hurry_if_ending();
  reader_.set_paused(is_paused && can_be_passed_on());
  context_.thread.loop.flush_later(*this);
}

bool Client::is_at_rest() {
  const bool takes_no_commands = reader_.has_stopped() || state_ >= State::draining;
  return takes_no_commands && pipeline_.empty() && (pipeline_.replies().output().empty() || can_be_passed_on());
}

std::optional<ClientState> Client::state() {
  if (!can_be_passed_on()) return std::nullopt;
  ClientState state{pipeline_.listener().address(), socket_->descriptor(), login_};
  reader_.save(state);
  state.output = pipeline_.replies().output().text();
  return state;
}

inline void Client::on_input(size_t bytes) {
  context_.counters.add(stats::Proxy::bytes_read, bytes);
  if (pipeline_.gate() != nullptr) pipeline_.gate()->count(stats::User::bytes_read, bytes);
  meter_.mark(totals());
  bytes_moved_ += bytes;
  bytes_read_ += bytes;
  net::Loop& loop = context_.thread.loop;
  last_read_ = loop.now();
  ++loop.traffic().client_sends;
  if (input_.was_filled()) loop.traffic().has_unread_input = true;
  take_input();
  if (state_ != State::reading || is_in_mid_message() || finishing_up_) loop.flush_later(*this);
}

void Client::take_input() {
  context_.router.refresh();
  if (!socket_) return;  // the new config has revoked its login
  switch (reader_.run(last_read_)) {
    case CommandReader::Stop::needs_input: state_ = State::reading; return input_.park();
    case CommandReader::Stop::needs_room: state_ = State::needs_room; return input_.park();
    case CommandReader::Stop::needs_memory: state_ = State::needs_memory; return input_.park();
    case CommandReader::Stop::needs_time: return wait_for_turn();
    case CommandReader::Stop::must_yield: state_ = State::yielding; return input_.park();
    case CommandReader::Stop::quit: return drain();
    case CommandReader::Stop::unreadable: return drain(State::lingering);
  }
}

void Client::flush() {
  write_output(true);
  const bool reply_needs_memory = !pipeline_.resume();
  if (state_ == State::yielding && !context_.thread.loop.gather(*this)) state_ = State::needs_room;
  if (state_ == State::needs_room || state_ == State::needs_memory) {
    take_input();
    if (state_ == State::yielding) context_.thread.loop.flush_later(*this);
  }
  if (is_pausing_ && is_between_commands()) pause_at_once();
  if (finishing_up_ && is_between_commands()) drain();

  if (state_ >= State::draining && pipeline_.empty() && pipeline_.replies().output().empty() && is_done_lingering()) {
    const auto on_gone = std::move(on_gone_);
    return on_gone();
  }
  if (socket_) socket_->watch(state_ == State::reading || state_ == State::lingering, socket_full_);
  watch_for_stall(reply_needs_memory || state_ == State::needs_memory);
}

void Client::watch_for_stall(bool waits_for_memory) {
  using Wait = StallDetector::Wait;
  Wait wait = waits_for_memory ? Wait::memory : Wait::nothing;
  if (socket_full_ || (wait == Wait::nothing && state_ == State::reading && is_in_mid_message())) wait = Wait::peer;
  if (!socket_) wait = Wait::nothing;
  if (!stall_detector_ && wait != Wait::nothing)
    stall_detector_ = std::make_unique<StallDetector>(context_, [this] { check_stall(); });
  if (stall_detector_ && !stall_detector_->update(wait, bytes_moved_)) stall_detector_.reset();
}

void Client::check_stall() {
  write_output(false);  // the kernel reports room only when there is much of it
  // A client that is slow to send is not to blame for its requests that wait for a backend.
  size_t held = input_.bytes_held() + (socket_ ? socket_->bytes_held() : 0);
  if (socket_full_ || stall_detector_->waits_for_memory())
    held += pipeline_.replies().bytes_held() + pipeline_.replies().output().bytes_spent();
  if (socket_ && stall_detector_->is_stalled(bytes_moved_, held)) {
    static log::Throttle stalls;
    stalls.warn("closed the client at {}: it held memory that others need, and made no progress", socket_->peer());
    context_.counters.add(stats::Proxy::stalled_clients);
    if (stall_detector_->waits_for_memory()) context_.counters.add(stats::Proxy::expired_waits);
    socket_->reset_on_close();
    disconnect();
  }
  context_.thread.loop.flush_later(*this);
}

void Client::write_output(bool may_gather) {
  net::Buffer& output = pipeline_.replies().output();
  if (!socket_) return output.clear();
  if (output.empty()) return;
  // The peer sent these commands together and most likely waits for all of their replies: one write serves it as well.
  const bool is_worth_more = !socket_full_ && output.size() < kWorthSending && pipeline_.replies().is_in_mid_batch();
  if (may_gather && is_worth_more && context_.thread.loop.gather(*this)) return;

  const net::Transfer written = output.write_to(*socket_);
  context_.counters.add(stats::Proxy::bytes_written, written.bytes);
  if (pipeline_.gate() != nullptr) pipeline_.gate()->count(stats::User::bytes_written, written.bytes);
  bytes_moved_ += written.bytes;
  socket_full_ = !output.empty();
  if (written.error != 0) disconnect();
}

[[gnu::noinline]] void Client::discard_input() {
  const net::Transfer got = socket_->read(context_.thread.scratch);
  context_.counters.add(stats::Proxy::bytes_read, got.bytes);
  if (got.error != 0) got.error == net::Transfer::kEndOfStream ? drain() : disconnect();
}

// Once the last reply is written.
bool Client::is_done_lingering() {
  if (state_ != State::lingering || finishing_up_) return true;
  if (!linger_timer_) {
    socket_->end_writing();
    linger_timer_ = context_.thread.loop.make_timer([this] { drain(); });
    linger_timer_->start(kLongestLinger);
  }
  return false;
}

void Client::drain(State state) {
  state_ = state;
  input_.clear();
  reader_.stop();
  context_.thread.loop.flush_later(*this);
}

// Requests in flight still run to their end, and the client stays until then to take their replies.
void Client::disconnect() {
  socket_.reset();
  pipeline_.set_gate(nullptr);
  pipeline_.abandon();
  drain();
}

}  // namespace ketamux::frontend
