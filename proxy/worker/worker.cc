#include "proxy/worker/worker.h"

namespace ketamux::worker {

Worker::Worker(net::Loop& loop, size_t number, const routing::Board& board, stats::ProxyStats& stats,
               routing::Router::FaultHandler on_fault)
    : thread_(loop),
      router_(thread_, number, board, std::move(on_fault)),
      context_{thread_, router_, stats, stats.counters.of(number), {}} {}

Worker::~Worker() { router_.abort(); }

void Worker::serve(std::unique_ptr<net::Socket> socket) {
  context_.counters.add(stats::Proxy::connections);
  ++context_.stats.clients;
  const auto place = clients_.emplace(clients_.end());
  place->emplace(context_, std::move(socket), [this, place] {
    --context_.stats.clients;
    clients_.erase(place);
    report_if_done();
  });
}

void Worker::finish_up(std::function<void()> done) {
  when_done_ = std::move(done);
  for (auto& client : clients_) client->finish_up();
  report_if_done();
}

void Worker::report_if_done() {
  if (when_done_ && clients_.empty()) std::exchange(when_done_, nullptr)();
}

}  // namespace ketamux::worker
