#include "proxy/process/process.h"

#include <fmt/format.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <future>
#include <random>

namespace ketamux::process {
namespace {

constexpr auto kTimeToFinish = std::chrono::seconds(5);
constexpr size_t kMostWaitingReloads = 64;
constexpr const char* kStopping = "ketamux is stopping";

// A process that starts waits up to each pool's timeout for the addresses of its backends.
net::Duration time_to_start(const conf::Config& config) {
  const auto slowest = std::ranges::max_element(config.pools, {}, &conf::Pool::timeout);
  return slowest->timeout + std::chrono::seconds(5);
}

std::vector<std::string> texts_of(const std::vector<conf::Address>& addresses) {
  std::vector<std::string> texts;
  texts.reserve(addresses.size());
  for (const conf::Address& address : addresses) texts.push_back(address.text());
  return texts;
}

uint64_t random_seed() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>()(random);
}

// systemd lists a unit's state directories with colons between them.
std::unique_ptr<state::StateFolder> state_folder_for(const conf::Config& config, net::Loop& loop,
                                                     control::Events& events) {
  const char* const of_unit = std::getenv("STATE_DIRECTORY");  // NOLINT(concurrency-mt-unsafe): nothing sets any
  std::string folder = config.state_dir;
  if (folder.empty() && of_unit != nullptr) folder.assign(of_unit, std::strcspn(of_unit, ":"));
  return folder.empty() ? nullptr : std::make_unique<state::StateFolder>(loop, events, folder);
}

}  // namespace

Process::Process(const conf::Config& config, Options options)
    : options_(std::move(options)),
      config_(std::make_shared<conf::Config>(config)),
      takeover_(options_.takeover ? begin_takeover() : nullptr),
      sockets_(std::make_shared<Sockets>(sockets_for(config, takeover_ ? takeover_->sockets() : Sockets()))),
      stats_(config.threads),
      memory_(config.limits.memory, config.threads + 1),
      trimmer_(loop_, memory_),
      reserve_(config),
      control_(loop_, memory_),
      resolver_(loop_, texts_of(config.dns.servers)),
      pools_(control_, resolver_, events_, config, random_seed()),
      state_folder_(state_folder_for(config, loop_, events_)),
      government_(loop_, pools_, config_, inherit()),
      admin_(loop_, admin::Guard(config),
             {stats_, memory_, pools_, government_.governor(), government_.member(), events_, reloads_},
             [this](const Reloaded& done) { reload(done); }),
      reload_job_([this](const Reloaded& done) { run_reload(done); }),
      reload_planner_(loop_),
      workers_(memory_, pools_.channel(), stats_, reserve_) {
  std::signal(SIGPIPE, SIG_IGN);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    const auto handler = [](evutil_socket_t number, short, void* self) {
      static_cast<Process*>(self)->on_signal(number);
    };
    event_add(signals_.emplace_back(evsignal_new(loop_.base(), signal, handler, this)).get(), nullptr);
  }
}

std::unique_ptr<Takeover> Process::begin_takeover() {
  const auto on_client = [this](net::Descriptor client, const std::string& listener) {
    workers_.inherit(std::move(client), listener);
  };
  const auto on_dismissed = [this] {
    if (deadline_) return;
    is_dismissed_ = true;
    offer_.reset();
    leave_ports_to_the_other_process();
    stop("the running process goes on", nullptr);
  };
  const auto on_journals = [this](const control::Journals& journals) { inherit_journals(pools_, journals); };
  return std::make_unique<Takeover>(
      loop_, config_->admin,
      Takeover::Handlers{on_client, on_dismissed, on_journals, [this] { on_predecessor_gone(); }});
}

// A member of a fleet that takes over joins as a new one, and gets the view from the fleet.
control::Inheritance Process::inherit() {
  if (takeover_) return takeover_->inherit(!config_->fleet);
  return state_folder_ ? state_folder_->open(*config_) : control::Inheritance();
}

void Process::on_predecessor_gone() {
  if (is_dismissed_ || is_finishing_) return;
  if (state_folder_) state_folder_->keep_up_with(pools_, government_.governor());
  if (government_.alone() != nullptr) government_.alone()->on_predecessor_gone();
  pools_.context().has_predecessor = false;
}

void Process::run() {
  if (state_folder_ && !takeover_) state_folder_->keep_up_with(pools_, government_.governor());
  government_.governor().start([this] { start_serving(); });
  loop_.run();
  reload_job_.cancel(kStopping);
  if (is_planning_) {
    // The planner's thread cannot be joined, because a read of a file may never end.
    admin_.listen_on(nullptr);  // removes the file of a Unix socket
    std::quick_exit(is_dismissed_ ? EXIT_FAILURE : EXIT_SUCCESS);
  }
  if (is_dismissed_) throw std::runtime_error("cannot take over: the running ketamux gave up waiting for this one");
}

void Process::start_serving() {
  if (deadline_) return;
  listen([this] {
    if (deadline_) return;
    offer_takeover(takeover_ ? takeover_->meeting() : nullptr);
    if (takeover_) takeover_->complete();
    events_.add(log::Level::info, fmt::format("ketamux {} is listening on {}; admin: {}, backends: {}, threads: {}",
                                              stats::kRelease, fmt::join(texts_of(config_->listeners()), ", "),
                                              config_->admin.text(), config_->backend_count(), config_->threads));
  });
}

void Process::listen(std::function<void()> done) {
  admin_.listen_on(sockets_->at(config_->admin.text()));
  Sockets listeners = *sockets_;
  listeners.erase(config_->admin.text());
  workers_.accept_from(std::move(listeners), [this, done = std::move(done)] { loop_.post(done); });
}

void Process::offer_takeover(SocketPtr inherited) {
  const auto terms = [this] {
    TakeoverOffer::Terms offered{*sockets_, pools_.suspect_backends(), time_to_start(*config_)};
    if (control::Alone* const alone = government_.alone()) {
      offered.feed_state = [this, alone](TakeoverLine& line) {
        return std::make_unique<StateFeed>(pools_, *alone, line);
      };
    }
    return offered;
  };
  offer_.emplace(loop_, config_->admin, std::move(inherited), terms, [this] {
    leave_ports_to_the_other_process();
    if (state_folder_) state_folder_->leave_to_successor();
    stop("a new process has taken over",
         [this](int client, const std::string& listener) { offer_->pass_client(client, listener); });
  });
}

void Process::leave_ports_to_the_other_process() {
  for (const auto& entry : *sockets_) entry.second->own_file("");
  admin_.listen_on(nullptr);
}

void Process::reload(const Reloaded& done) {
  if (deadline_) return done(kStopping);
  if (reload_job_.waiting() == kMostWaitingReloads) return done("too many reloads wait for one that has not ended");
  reload_job_.ask([this, done](const std::string& error) {
    ++(error.empty() ? reloads_.successes : reloads_.failures);
    done(error);
  });
}

void Process::run_reload(const Reloaded& done) {
  if (deadline_) return done(kStopping);
  const auto plan = std::make_shared<std::packaged_task<ReloadPlan()>>(
      [file = options_.file, running = config_, open = std::weak_ptr(sockets_)] {
        return plan_reload(file, *running, open);
      });
  is_planning_ = true;
  reload_planner_.run([plan] { (*plan)(); },
                      [this, plan, done] {
                        is_planning_ = false;
                        if (deadline_) return done(kStopping);
                        try {
                          apply(plan->get_future().get(), done);
                        } catch (const std::exception& error) {
                          reloads_.error = error.what();
                          events_.add(log::Level::warning, "reload refused, and nothing changed: " + reloads_.error);
                          done(error.what());
                        }
                      });
}

void Process::apply(ReloadPlan plan, const Reloaded& done) {
  const auto next = plan.config;
  sockets_ = std::make_shared<Sockets>(std::move(plan.sockets));
  const bool admin_moved = std::exchange(config_, next)->admin != next->admin;
  if (admin_moved) offer_takeover(nullptr);
  admin_.set_guard(std::move(plan.guard));
  reserve_.fit(*next);
  reloads_.error.clear();
  government_.governor().reconfigure(next, [this, done] {
    if (deadline_) return done("");
    listen([done] { done(""); });
  });
}

void Process::on_signal(int signal) {
  if (signal == SIGHUP) return reload([](const std::string& /*error*/) {});
  if (deadline_) return loop_.stop();  // asked twice
  offer_.reset();
  stop("asked to stop", nullptr);
}

void Process::stop(std::string_view why, worker::Worker::Heir heir) {
  log::info("{}; finishing the requests in flight", why);
  deadline_ = loop_.make_timer([this] { is_finishing_ ? loop_.stop() : finish(); });
  deadline_->start(kTimeToFinish);
  sockets_.reset();
  workers_.finish_up(std::move(heir), [this] {
    loop_.post([this] {
      if (++finished_workers_ == stats_.threads && !is_finishing_) finish();
    });
  });
}

void Process::finish() {
  is_finishing_ = true;
  deadline_->start(kTimeToFinish);
  workers_.halt();
  government_.governor().leave([this] {
    if (state_folder_) state_folder_->close();
    state_folder_.reset();  // its lock must be free before a successor sees the end of this process
    offer_ ? offer_->when_all_is_passed([this] { loop_.stop(); }) : loop_.stop();
  });
}

}  // namespace ketamux::process
