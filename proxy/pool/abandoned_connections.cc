#include "proxy/pool/abandoned_connections.h"

#include "proxy/protocol/cas.h"

namespace ketamux::pool {
namespace {

constexpr size_t kMostAbandoned = 8;
// A server that has answered probes this long has run whatever reached it, and a reset stops the rest.
constexpr int kSecondsToGiveUp = 60;
constexpr std::chrono::seconds kTick(1);

}  // namespace

// A delete of the proxy's own leaves the item as good as it was, but must not land after a newer write either.
void AbandonedConnections::add(const backend::Exchange& exchange, std::unique_ptr<net::Socket> socket) {
  Abandoned& added = connections_.emplace_back(*this);
  exchange.for_each_write([&](const Request& write, bool may_run) {
    if (write.is_housekeeping && !doubts_own_deletes_) return;
    const bool is_harmless = write.is_housekeeping || fails_harmlessly(write.command());
    if (may_run && socket) return added.doubt.add(write.key(), is_harmless && client_keys_->covers(write.key()));
    if (!is_harmless) server_.journal.record(write.key());
  });
  if (added.doubt.empty()) return connections_.pop_back();
  added.watch(std::move(socket));
  if (connections_.size() <= kMostAbandoned) return;
  Abandoned& heir = *std::next(connections_.begin());
  heir.doubt.take_over(connections_.front().doubt);
  heir.drop_socket();
  connections_.pop_front();
}

AbandonedConnections::Abandoned::Abandoned(AbandonedConnections& owner)
    : doubt(owner.server_.journal), owner_(owner), timer_(owner.thread_.loop.make_timer([this] { tick(); })) {}

void AbandonedConnections::Abandoned::watch(std::unique_ptr<net::Socket> socket) {
  socket_ = std::move(socket);
  timer_->start(kTick);
  socket_->set_handler(*this);
  socket_->watch(true, false);
  socket_->end_writing();
}

void AbandonedConnections::Abandoned::drop_socket() {
  if (socket_) socket_->reset_on_close();
  socket_.reset();
}

void AbandonedConnections::Abandoned::on_readable() {
  const int error = socket_->read(owner_.thread_.scratch).error;
  if (net::is_closed_by_peer(error)) return end();
  if (error != 0) drop_socket();
}

void AbandonedConnections::Abandoned::tick() {
  seconds_answering_ = owner_.server_.answers_probes ? seconds_answering_ + 1 : 0;
  seconds_answering_ > kSecondsToGiveUp ? end() : timer_->start(kTick);
}

void AbandonedConnections::Abandoned::end() {
  owner_.connections_.remove_if([this](const Abandoned& each) { return &each == this; });
}

}  // namespace ketamux::pool
