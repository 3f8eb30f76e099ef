#include "proxy/server/server.h"

#include <fmt/format.h>

#include <csignal>

#include "conf/changes.h"
#include "conf/load.h"

namespace ketamux::server {
namespace {

constexpr auto kTimeToFinish = std::chrono::seconds(5);

std::vector<std::string> texts_of(const std::vector<conf::Address>& addresses) {
  std::vector<std::string> texts;
  texts.reserve(addresses.size());
  for (const conf::Address& address : addresses) texts.push_back(address.text());
  return texts;
}

}  // namespace

Server::Server(const conf::Config& config, Options options)
    : options_(std::move(options)),
      config_(std::make_shared<conf::Config>(config)),
      takeover_(options_.takeover ? std::make_unique<Takeover>(config.admin) : nullptr),
      sockets_(sockets_for(config, takeover_ ? takeover_->estate().sockets : Sockets())),
      stats_(config.threads),
      memory_(config.limits.memory, config.threads + 1),
      reserve_(config),
      trimmer_(loop_, memory_),
      control_(loop_, memory_),
      resolver_(loop_, texts_of(config.dns.servers)),
      pools_(control_, resolver_, events_, config_),
      admin_(loop_, admin::Guard(config), {stats_, memory_, pools_, events_, reloads_},
             [this](const Reloaded& done) { reload(done); }),
      workers_(memory_, pools_.bell(), pools_.board(), stats_, reserve_) {
  std::signal(SIGPIPE, SIG_IGN);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    const auto handler = [](evutil_socket_t number, short, void* self) {
      static_cast<Server*>(self)->on_signal(number);
    };
    event_add(signals_.emplace_back(evsignal_new(loop_.base(), signal, handler, this)).get(), nullptr);
  }
}

void Server::run() {
  pools_.start(takeover_ ? takeover_->estate().suspect_backends : std::vector<std::string>(),
               [this] { start_serving(); });
  loop_.run();
}

void Server::start_serving() {
  if (deadline_) return;
  listen([this] {
    offer_takeover(takeover_ ? takeover_->meeting() : nullptr);
    if (takeover_)
      takeover_->complete(loop_, [this](net::Descriptor client, const std::string& listener) {
        workers_.inherit(std::move(client), listener);
      });
    events_.add(log::Level::info, fmt::format("ketamux {} is listening on {}; admin: {}, backends: {}, threads: {}",
                                              stats::kRelease, fmt::join(texts_of(config_->listeners()), ", "),
                                              config_->admin.text(), config_->backend_count(), config_->threads));
  });
}

void Server::listen(std::function<void()> done) {
  admin_.listen_on(sockets_.at(config_->admin.text()));
  Sockets listeners = sockets_;
  listeners.erase(config_->admin.text());
  workers_.accept_from(std::move(listeners), [this, done = std::move(done)] { loop_.post(done); });
}

void Server::offer_takeover(SocketPtr inherited) {
  const auto estate = [this] { return TakeoverOffer::Estate{sockets_, pools_.suspect_backends()}; };
  offer_.emplace(loop_, config_->admin, std::move(inherited), estate, [this](auto pass_client) {
    for (const auto& entry : sockets_) entry.second->own_file("");
    admin_.listen_on(nullptr);
    stop("a new process has taken over", std::move(pass_client));
  });
}

void Server::reload(const Reloaded& done) {
  try {
    apply(done);
  } catch (const std::exception& error) {
    ++reloads_.failures;
    reloads_.error = error.what();
    events_.add(log::Level::warning, "reload refused, and nothing changed: " + reloads_.error);
    done(reloads_.error);
  }
}

// All that can fail comes before the first change.
void Server::apply(const Reloaded& done) {
  if (options_.file.empty()) throw std::runtime_error("ketamux was started without a file");
  if (deadline_) throw std::runtime_error("ketamux is stopping");
  const auto next = std::make_shared<const conf::Config>(conf::load_file(options_.file));
  conf::check_reloadable(*config_, *next);
  admin::Guard guard(*next);
  sockets_ = sockets_for(*next, sockets_);

  const bool admin_moved = std::exchange(config_, next)->admin != next->admin;
  if (admin_moved) offer_takeover(nullptr);
  admin_.set_guard(std::move(guard));
  memory_.limit = next->limits.memory;
  reserve_.fit(*next);
  reloads_.error.clear();
  pools_.reconfigure(next, [this, done] {
    ++reloads_.successes;
    if (deadline_) return done("");
    listen([done] { done(""); });
  });
}

void Server::on_signal(int signal) {
  if (signal == SIGHUP) return reload([](const std::string& /*error*/) {});
  if (deadline_) return loop_.stop();  // asked twice
  offer_.reset();
  stop("asked to stop", nullptr);
}

void Server::stop(std::string_view why, worker::Worker::Heir heir) {
  log::info("{}; finishing the requests in flight", why);
  deadline_ = loop_.make_timer([this] { loop_.stop(); });
  deadline_->start(kTimeToFinish);
  sockets_.clear();
  workers_.finish_up(std::move(heir), [this] {
    loop_.post([this] {
      if (++finished_workers_ == stats_.threads) loop_.stop();
    });
  });
}

}  // namespace ketamux::server
