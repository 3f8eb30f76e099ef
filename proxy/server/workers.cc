#include "proxy/server/workers.h"

namespace ketamux::server {

Workers::Workers(net::MemoryBudget& memory, routing::Board& board, stats::ProxyStats& stats,
                 const DescriptorReserve& reserve)
    : reserve_(reserve) {
  for (size_t i = 0; i < stats.threads; ++i) threads_.push_back(std::make_unique<Thread>(memory, board, stats));
}

Workers::~Workers() {
  for (const auto& each : threads_) {
    each->loop.post([&loop = each->loop] { loop.stop(); });
    each->thread.join();
  }
}

void Workers::accept_from(std::vector<SocketPtr> listeners, std::function<void()> done) {
  net::EventLoop& loop = threads_.front()->loop;
  loop.post([this, &loop, listeners = std::move(listeners), done = std::move(done)] {
    acceptors_.clear();
    for (const SocketPtr& listener : listeners) {
      acceptors_.push_back(
          std::make_unique<net::Acceptor>(loop, listener, [this](net::Descriptor fd) { deal(std::move(fd)); }));
    }
    done();
  });
}

void Workers::deal(net::Descriptor client) {
  Thread& self = *threads_.front();
  if (reserve_.holds(client.get())) {
    return self.worker.turn_away(*self.loop.adopt(std::move(client)), "the limit on open files is nearly reached");
  }
  Thread& next = *threads_[next_++ % threads_.size()];
  if (&next == &self) return self.worker.serve(self.loop.adopt(std::move(client)));
  next.loop.post([&next, fd = std::make_shared<net::Descriptor>(std::move(client))] {
    next.worker.serve(next.loop.adopt(std::move(*fd)));
  });
}

void Workers::inherit(net::Descriptor client) {
  threads_.front()->loop.post(
      [this, fd = std::make_shared<net::Descriptor>(std::move(client))] { deal(std::move(*fd)); });
}

// By way of the first worker, so that no client is dealt to one that has finished.
void Workers::finish_up(worker::Worker::Heir heir, std::function<void()> done) {
  accept_from({}, [this, heir = std::move(heir), done = std::move(done)] {
    for (const auto& each : threads_) {
      each->loop.post([heir, done, &worker = each->worker] { worker.finish_up(heir, done); });
    }
  });
}

}  // namespace ketamux::server
