#include "proxy/app/process/workers.h"

namespace ketamux::process {

Workers::Workers(base::MemoryBudget& memory, pool::SnapshotChannel& channel, stats::ProxyStats& stats,
                 const DescriptorReserve& reserve)
    : reserve_(reserve) {
  for (size_t i = 0; i < stats.threads; ++i)
    threads_.push_back(std::make_unique<Thread>(memory, channel, stats, brake_));
}

void Workers::halt() {
  for (const auto& each : threads_) {
    if (!each->thread.joinable()) continue;
    each->loop.post([&loop = each->loop] { loop.stop(); });
    each->thread.join();
    each->worker.doubt_unfinished_writes();
  }
}

void Workers::accept_from(Sockets listeners, std::function<void()> done) {
  net::EventLoop& loop = threads_.front()->loop;
  loop.post([this, &loop, listeners = std::move(listeners), done = std::move(done)] {
    acceptors_.clear();
    for (const auto& [address, socket] : listeners) {
      acceptors_.push_back(std::make_unique<net::Acceptor>(
          loop, socket, [this, listener = address](net::Descriptor fd) { deal(std::move(fd), listener, ""); }));
    }
    done();
  });
}

void Workers::Thread::take(net::Descriptor client, const std::string& listener, const std::string& login) {
  entrance.receive(loop.adopt(std::move(client)), listener, login);
}

void Workers::deal(net::Descriptor client, const std::string& listener, const std::string& login) {
  Thread& self = *threads_.front();
  if (reserve_.holds(client.get())) {
    return self.worker.turn_away(*self.loop.adopt(std::move(client)), "the limit on open files is nearly reached");
  }
  Thread& next = *threads_[next_++ % threads_.size()];
  if (&next == &self) return self.take(std::move(client), listener, login);
  next.loop.post([&next, listener, login, fd = std::make_shared<net::Descriptor>(std::move(client))] {
    next.take(std::move(*fd), listener, login);
  });
}

void Workers::inherit(net::Descriptor client, const std::string& listener, const std::string& login) {
  threads_.front()->loop.post([this, listener, login, fd = std::make_shared<net::Descriptor>(std::move(client))] {
    deal(std::move(*fd), listener, login);
  });
}

void Workers::list_clients(net::Loop& loop, std::function<void(std::vector<stats::ClientFigures>)> done) {
  struct Gathering {
    size_t awaited;
    std::function<void(std::vector<stats::ClientFigures>)> done;
    std::vector<stats::ClientFigures> clients;
  };
  const auto all = std::make_shared<Gathering>(Gathering{threads_.size(), std::move(done)});
  for (const auto& each : threads_) {
    each->loop.post([&loop, all, &worker = each->worker] {
      loop.post([all, busiest = worker.busiest_clients()] {
        all->clients.insert(all->clients.end(), busiest.begin(), busiest.end());
        if (--all->awaited == 0) all->done(std::move(all->clients));
      });
    });
  }
}

// By way of the first worker, so that no client is dealt to one that has finished.
void Workers::finish_up(frontend::Worker::Heir heir, std::function<void()> done) {
  accept_from({}, [this, heir = std::move(heir), done = std::move(done)] {
    for (const auto& each : threads_) {
      each->loop.post([heir, done, &thread = *each] {
        thread.entrance.finish_up([heir, done, &thread] { thread.worker.finish_up(heir, done); });
      });
    }
  });
}

}  // namespace ketamux::process
