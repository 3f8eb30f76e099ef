#include "proxy/pool/abandoned_connection.h"

namespace ketamux::pool {
namespace {

// A server that has answered probes this long has run whatever reached it, and a reset stops the rest.
constexpr int kSecondsToGiveUp = 60;
constexpr std::chrono::seconds kTick(1);

}  // namespace

AbandonedConnection::AbandonedConnection(net::ThreadContext& thread, Server& server, std::function<void()> on_over)
    : thread_(thread),
      server_(server),
      on_over_(std::move(on_over)),
      doubt_(server.journal),
      timer_(thread.loop.make_timer([this] { tick(); })) {
  timer_->start(kTick);
}

void AbandonedConnection::watch(std::unique_ptr<net::Socket> socket) {
  socket_ = std::move(socket);
  socket_->set_handler(*this);
  socket_->watch(true, false);
  socket_->end_writing();
}

void AbandonedConnection::absorb(AbandonedConnection& older) {
  doubt_.take_over(older.doubt_);
  drop_socket();
}

void AbandonedConnection::on_readable() {
  const int error = socket_->read(thread_.scratch).error;
  if (net::is_closed_by_peer(error)) return std::exchange(on_over_, nullptr)();
  if (error != 0) drop_socket();
}

void AbandonedConnection::tick() {
  seconds_answering_ = server_.answers_probes ? seconds_answering_ + 1 : 0;
  if (seconds_answering_ > kSecondsToGiveUp) return std::exchange(on_over_, nullptr)();
  timer_->start(kTick);
}

void AbandonedConnection::drop_socket() {
  if (socket_) socket_->reset_on_close();
  socket_.reset();
}

}  // namespace ketamux::pool
