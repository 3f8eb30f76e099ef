#include "proxy/client/client.h"

#include "proxy/log/log.h"

namespace ketamux::client {
namespace {

constexpr size_t kReadBytes = size_t{128} << 10;
constexpr size_t kWorthSending = size_t{32} << 10;

}  // namespace

Client::Client(Context& context, std::unique_ptr<net::Socket> socket, std::function<void()> on_gone)
    : context_(context),
      socket_(std::move(socket)),
      on_gone_(std::move(on_gone)),
      input_(context.thread.memory, context.thread.scratch),
      replies_(context, *this),
      intake_(context, input_, replies_) {
  socket_->set_handler(*this);
  socket_->watch(true, false);
}

void Client::finish_up() {
  finishing_up_ = true;
  if (state_ == State::reading) on_readable();
  context_.thread.loop.flush_later(*this);
}

void Client::on_readable() {
  const net::Transfer got = input_.fill(*socket_, kReadBytes);
  if (got.error == net::Transfer::kEndOfStream) return drain();
  if (got.error != 0) return hang_up();
  context_.counters.add(stats::Proxy::bytes_read, got.bytes);
  last_read_ = context_.thread.loop.now();
  take_input();
  if (state_ == State::paused) context_.thread.loop.flush_later(*this);
}

void Client::take_input() {
  static log::Throttle long_lines;
  static log::Throttle binary_clients;
  switch (intake_.run(last_read_)) {
    case Intake::Stop::needs_input: state_ = State::reading; return input_.park();
    case Intake::Stop::needs_room: state_ = State::paused; return input_.park();
    case Intake::Stop::finished: break;
    case Intake::Stop::line_too_long:
      context_.counters.add(stats::Proxy::refused_lines);
      long_lines.warn("closed the client at {}: line too long", socket_->peer());
      break;
    case Intake::Stop::binary_protocol:
      context_.counters.add(stats::Proxy::refused_binary);
      binary_clients.warn("closed the client at {}: the binary protocol is not supported; set it to use text",
                          socket_->peer());
      break;
  }
  drain();
}

void Client::flush() {
  write_output();
  if (state_ == State::paused) take_input();
  if (finishing_up_ && state_ == State::reading && input_.view().empty()) drain();

  if (state_ == State::draining && replies_.empty() && replies_.output().empty()) {
    const auto on_gone = std::move(on_gone_);
    return on_gone();
  }
  if (socket_) socket_->watch(state_ == State::reading, socket_full_);
}

void Client::write_output() {
  net::Buffer& output = replies_.output();
  if (!socket_) return output.clear();
  if (output.empty()) return;
  // The peer sent these commands together and most likely waits for all of their replies: one write serves it as well.
  const bool may_wait = !socket_full_ && output.size() < kWorthSending && replies_.is_in_mid_batch();
  if (may_wait && context_.thread.loop.gather(*this)) return;

  const net::Transfer written = output.write_to(*socket_);
  context_.counters.add(stats::Proxy::bytes_written, written.bytes);
  socket_full_ = !output.empty();
  if (written.error != 0) hang_up();
}

void Client::drain() {
  state_ = State::draining;
  input_.clear();
  context_.thread.loop.flush_later(*this);
}

// Requests in flight still run to their end, and the client stays until then to take their replies.
void Client::hang_up() {
  socket_.reset();
  replies_.output().clear();
  drain();
}

}  // namespace ketamux::client
