#include "proxy/routing/abandoned.h"

namespace ketamux::routing {
namespace {

// A server that has answered probes this long has run whatever reached it, and a reset stops the rest.
constexpr int kSecondsToGiveUp = 60;
constexpr std::chrono::seconds kTick(1);

}  // namespace

Abandoned::Abandoned(net::ThreadContext& thread, SharedBackend& backend, std::function<void()> on_over)
    : thread_(thread),
      backend_(backend),
      on_over_(std::move(on_over)),
      doubt_(backend.journal),
      timer_(thread.loop.make_timer([this] { tick(); })) {
  timer_->start(kTick);
}

void Abandoned::watch(std::unique_ptr<net::Socket> socket) {
  socket_ = std::move(socket);
  socket_->set_handler(*this);
  socket_->watch(true, false);
  socket_->end_writing();
}

void Abandoned::absorb(Abandoned& older) {
  doubt_.take_over(older.doubt_);
  drop_socket();
}

void Abandoned::on_readable() {
  const int error = socket_->read(thread_.scratch).error;
  if (net::is_closed_by_peer(error)) return std::exchange(on_over_, nullptr)();
  if (error != 0) drop_socket();
}

void Abandoned::tick() {
  seconds_answering_ = backend_.answers_probes ? seconds_answering_ + 1 : 0;
  if (seconds_answering_ > kSecondsToGiveUp) return std::exchange(on_over_, nullptr)();
  timer_->start(kTick);
}

void Abandoned::drop_socket() {
  if (socket_) socket_->reset_on_close();
  socket_.reset();
}

}  // namespace ketamux::routing
