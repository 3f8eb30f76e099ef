#include "proxy/server/server.h"

#include <csignal>

#include "proxy/log/log.h"

namespace ketamux::server {
namespace {

constexpr auto kTimeToFinish = std::chrono::seconds(5);

std::shared_ptr<net::ListeningSocket> listen_on(const conf::Address& address, std::string_view setting) {
  try {
    return std::make_shared<net::ListeningSocket>(address.host, address.port);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot listen on {} ({}): {}", address.text(), setting, error.what()));
  }
}

}  // namespace

Server::Server(const conf::Config& config)
    : config_(std::make_shared<conf::Config>(config)),
      stats_(config.threads),
      memory_(config.limits.memory, config.threads + 1),
      reserve_(config),
      trimmer_(loop_, memory_),
      control_(loop_, memory_),
      resolver_(loop_),
      pool_(control_, resolver_, config_) {
  std::signal(SIGPIPE, SIG_IGN);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    const auto handler = [](evutil_socket_t number, short, void* self) {
      static_cast<Server*>(self)->on_signal(number);
    };
    event_add(signals_.emplace_back(evsignal_new(loop_.base(), signal, handler, this)).get(), nullptr);
  }
  for (const conf::Address& address : config.listen) listeners_.push_back(listen_on(address, "listen"));
  admin_.emplace(loop_, listen_on(config.admin, "admin"), stats_, memory_, pool_);

  for (size_t i = 0; i < config.threads; ++i) {
    workers_.push_back(std::make_unique<WorkerThread>(memory_, pool_.board(), stats_));
  }
}

Server::~Server() {
  for (const auto& worker : workers_) worker->stop();
}

void Server::run() {
  pool_.start([this] { start_accepting(); });
  loop_.run();
}

void Server::start_accepting() {
  if (deadline_) return;
  workers_.front()->loop.post([this, listeners = std::move(listeners_)] {
    for (const auto& listener : listeners) {
      acceptors_.push_back(std::make_unique<net::Acceptor>(workers_.front()->loop, listener,
                                                           [this](net::Descriptor fd) { deal(std::move(fd)); }));
    }
  });
  std::string addresses;
  for (const conf::Address& address : config_->listen) addresses += (addresses.empty() ? "" : ", ") + address.text();
  log::info("ketamux {} is listening on {}; admin: {}, backends: {}, threads: {}", stats::kRelease, addresses,
            config_->admin.text(), config_->pool.backends.size(), config_->threads);
}

void Server::deal(net::Descriptor client) {
  WorkerThread& self = *workers_.front();
  if (reserve_.holds(client.get())) {
    return self.worker.turn_away(*self.loop.adopt(std::move(client)), "the limit on open files is nearly reached");
  }
  WorkerThread& next = *workers_[next_worker_++ % workers_.size()];
  if (&next == &self) return next.worker.serve(next.loop.adopt(std::move(client)));
  next.loop.post([&next, fd = std::make_shared<net::Descriptor>(std::move(client))] {
    next.worker.serve(next.loop.adopt(std::move(*fd)));
  });
}

void Server::on_signal(int signal) {
  if (signal == SIGHUP) return log::warn("HUP is ignored: restart ketamux to apply a changed file");
  if (deadline_) return loop_.stop();  // asked twice
  log::info("stopping: finishing the requests in flight");
  deadline_ = loop_.make_timer([this] { loop_.stop(); });
  deadline_->start(kTimeToFinish);
  workers_.front()->loop.post([this] { finish_up(); });
}

// On the first worker's thread, so that no client is dealt after it.
void Server::finish_up() {
  acceptors_.clear();
  const auto count_worker = [this] {
    if (++finished_workers_ == workers_.size()) loop_.stop();
  };
  for (const auto& each : workers_) {
    each->loop.post([this, count_worker, &worker = each->worker] {
      worker.finish_up([this, count_worker] { loop_.post(count_worker); });
    });
  }
}

}  // namespace ketamux::server
