#include "proxy/app/process/workers.h"

#include <future>

namespace ketamux::process {

Workers::Workers(base::MemoryBudget& memory, pool::SnapshotChannel& channel, stats::ProxyStats& stats,
                 const DescriptorReserve& reserve)
    : reserve_(reserve) {
  for (size_t i = 0; i < stats.threads; ++i)
    threads_.push_back(std::make_unique<Thread>(memory, channel, stats, login_throttle_));
  start_threads();
}

void Workers::start_threads() {
  for (const auto& each : threads_) {
    if (!each->thread.joinable()) each->thread = std::thread([&loop = each->loop] { loop.run(); });
  }
}

void Workers::stop_threads() {
  for (const auto& each : threads_) {
    if (!each->thread.joinable()) continue;
    each->loop.post([&loop = each->loop] { loop.stop(); });
    each->thread.join();
  }
}

void Workers::halt() {
  stop_threads();
  for (const auto& each : threads_) each->worker.doubt_unfinished_writes();
}

void Workers::accept_from(Sockets listeners, std::function<void()> done) {
  threads_.front()->loop.post([this, listeners = std::move(listeners), done = std::move(done)] {
    listeners_ = listeners;
    renew_acceptors();
    done();
  });
}

void Workers::renew_acceptors() {
  acceptors_.clear();
  if (is_paused_) return;
  for (const auto& [address, socket] : listeners_) {
    acceptors_.push_back(std::make_unique<net::Acceptor>(
        threads_.front()->loop, socket,
        [this, listener = address](net::Descriptor fd) { deal(std::move(fd), {listener}); }));
  }
}

void Workers::deal(net::Descriptor client, frontend::ClientState state) {
  Thread& self = *threads_.front();
  if (reserve_.holds(client.get())) {
    return self.worker.refuse(*self.loop.adopt(std::move(client)), "the limit on open files is nearly reached");
  }
  Thread& next = *threads_[next_++ % threads_.size()];
  if (&next == &self) return self.authenticator.receive(self.loop.adopt(std::move(client)), state);
  next.loop.post([&next, state = std::move(state), fd = std::make_shared<net::Descriptor>(std::move(client))] {
    next.authenticator.receive(next.loop.adopt(std::move(*fd)), state);
  });
}

void Workers::inherit(net::Descriptor client, frontend::ClientState state) {
  threads_.front()->loop.post(
      [this, state = std::move(state), fd = std::make_shared<net::Descriptor>(std::move(client))] {
        deal(std::move(*fd), state);
      });
}

// By way of the first worker, so that it reaches each behind the last client that was dealt to it.
void Workers::set_paused(bool is_paused) {
  threads_.front()->loop.post([this, is_paused] {
    is_paused_ = is_paused;
    renew_acceptors();
    for (const auto& each : threads_)
      each->loop.post([is_paused, &worker = each->worker] { worker.set_paused(is_paused); });
  });
}

// The second post puts the question behind the end of the turn, in which earlier tasks begin their work.
bool Workers::come_to_rest() {
  std::vector<std::future<bool>> answers;
  for (const auto& each : threads_) {
    const auto question =
        std::make_shared<std::packaged_task<bool()>>([&worker = each->worker] { return worker.come_to_rest(); });
    answers.push_back(question->get_future());
    each->loop.post([question, &loop = each->loop] { loop.post([question] { (*question)(); }); });
  }
  return std::ranges::all_of(answers, [](std::future<bool>& answer) { return answer.get(); });
}

std::vector<frontend::ClientState> Workers::client_states() {
  std::vector<frontend::ClientState> states;
  for (const auto& each : threads_) {
    each->worker.add_client_states(states);
    each->authenticator.add_client_states(states);
  }
  return states;
}

void Workers::close_connections() {
  listeners_.clear();
  for (const auto& each : threads_) {
    each->authenticator.close_connections();
    each->worker.close_connections();
  }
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
void Workers::finish_up(std::function<void()> done) {
  accept_from({}, [this, done = std::move(done)] {
    for (const auto& each : threads_) {
      each->loop.post([done, &thread = *each] {
        thread.authenticator.finish_up([done, &thread] { thread.worker.finish_up(done); });
      });
    }
  });
}

}  // namespace ketamux::process
