#include "proxy/app/process/process.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <random>

#include "conf/values.h"
#include "proxy/control/standalone.h"
#include "proxy/fleet/stores/etcd_store.h"
#include "proxy/fleet/stores/kubernetes_store.h"

namespace ketamux::process {
namespace {

constexpr auto kTimeToFinish = std::chrono::seconds(5);

std::string own_name(const conf::Config& config) {
  if (config.fleet && !config.fleet->member.empty()) return config.fleet->member;
  const conf::Address& admin = config.admin;
  utsname machine{};
  uname(&machine);
  return fmt::format("{}:{}", machine.nodename, admin.is_path() ? admin.host : std::to_string(admin.port));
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

void configure_log(const conf::Log& settings) {
  log::set_level(static_cast<log::Level>(settings.level));
  log::set_json(settings.is_json);
}

std::vector<std::string> texts_of(const std::vector<conf::Address>& addresses) {
  std::vector<std::string> texts;
  texts.reserve(addresses.size());
  for (const conf::Address& address : addresses) texts.push_back(address.text());
  return texts;
}

Process::Process(const conf::Config& config, conf::File file, conf::Stamps stamps, bool takes_over)
    : memory_(config.limits.memory, config.threads + 1),
      trimmer_(loop_, memory_),
      control_(loop_, memory_),
      resolver_(loop_, control_.memory, texts_of(config.dns.servers)),
      discoverer_(control_, resolver_, events_),
      takeover_(begin(config, takes_over)),
      sockets_(std::make_shared<Sockets>(
          sockets_for(config, takeover_ ? takeover_->sockets() : service_manager_.take_passed_sockets(config)))),
      stats_(config.threads),
      reserve_(*discoverer_.expanded()),
      seed_(random_seed()),
      pools_(control_, resolver_, events_, config, {own_name(config), host_, seed_}),
      state_folder_(state_folder_for(config, loop_, events_)),
      view_source_(choose_view_source()),
      admin_(loop_, admin::Guard(config),
             {stats_, memory_, pools_, *view_source_, member(), events_, reloads_, discoverer_, is_leaving_,
              [this](auto done) { workers_.list_clients(loop_, std::move(done)); },
              [this](const Reloader::Done& done) { reloader_.reload(done); }}),
      reloader_(loop_, events_, stats_.audit, reloads_,
                {discoverer_.file(), sockets_, std::bind_front(&Process::apply, this)}, std::move(file),
                std::move(stamps)),
      reload_port_(open_reload_port(loop_, reloader_)),
      workers_(memory_, pools_.channel(), stats_, reserve_) {
  std::signal(SIGPIPE, SIG_IGN);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    const auto handler = [](evutil_socket_t number, short, void* self) {
      static_cast<Process*>(self)->on_signal(number);
    };
    event_add(signals_.emplace_back(evsignal_new(loop_.base(), signal, handler, this)).get(), nullptr);
  }
}

// Discovery comes first, so that a running process is not kept waiting for it.
std::unique_ptr<Takeover> Process::begin(const conf::Config& file, bool takes_over) {
  discover_first(loop_, discoverer_, std::make_shared<conf::Config>(file));
  return takes_over ? std::make_unique<Takeover>(file.admin) : nullptr;
}

std::unique_ptr<control::ViewSource> Process::choose_view_source() {
  control::Inheritance inheritance;
  if (takeover_) {
    inheritance = takeover_->take_state(loop_.calendar_offset());
  } else if (state_folder_) {
    inheritance = state_folder_->open(config());
  }
  if (inheritance.state) discoverer_.resume(*inheritance.state->view.config);
  if (const std::string gap = discoverer_.gap(); takeover_ && !gap.empty())
    throw std::runtime_error("cannot take over: " + gap);

  const control::Offloaders offloaders{view_maker_, ring_builder_};
  if (!config().fleet)
    return std::make_unique<control::Standalone>(pools_, offloaders, discoverer_.expanded(), inheritance);
  if (config().fleet->kubernetes) {
    store_ = std::make_unique<fleet::KubernetesStore>(loop_, pools_.memory(), resolver_, *config().fleet);
  } else {
    store_ = std::make_unique<fleet::EtcdStore>(loop_, pools_.memory(), resolver_, *config().fleet);
  }
  return std::make_unique<fleet::Member>(pools_, offloaders, *store_, discoverer_.expanded(), inheritance);
}

void Process::run() {
  if (!takeover_) {
    if (state_folder_) state_folder_->keep_up_with(pools_, *view_source_);
    view_source_->start([this] { start_serving(); });
  } else {
    take_over();  // its clients wait in the workers until the notices are posted
    view_source_->start([] {});
  }
  loop_.run();
  if (!reloader_.close()) {
    admin_.listen_on(nullptr);  // removes the file of a Unix socket
    std::quick_exit(EXIT_SUCCESS);
  }
}

void Process::take_over() {
  std::vector<Takeover::Client> clients = takeover_->commit();
  for (Takeover::Client& client : clients) client.state.reserve_memory(memory_);
  for (Takeover::Client& client : clients) workers_.inherit(std::move(client.descriptor), std::move(client.state));
  start_serving(takeover_->meeting());
  takeover_.reset();
  if (state_folder_) state_folder_->keep_up_with(pools_, *view_source_);
}

void Process::start_serving(SocketPtr meeting) {
  if (deadline_) return;
  listen([this, meeting = std::move(meeting)] {
    if (deadline_) return;
    offer_takeover(meeting);
    ServiceManager::report_ready();
    events_.add(log::Level::info, fmt::format("ketamux {} is listening on {}; admin: {}, backends: {}, threads: {}",
                                              stats::kRelease, fmt::join(texts_of(config().listeners()), ", "),
                                              config().admin.text(), config().backend_count(), config().threads));
    discoverer_.follow([this]() -> const conf::Config& { return pools_.config(); },
                       [this] {
                         if (!deadline_) reconfigure("discovered", [] {});
                       });
  });
}

void Process::listen(std::function<void()> done) {
  admin_.set_tls(config().admin_context);
  admin_.listen_on(sockets_->at(config().admin.text()));
  service_manager_.store(*sockets_);
  Sockets listeners = *sockets_;
  listeners.erase(config().admin.text());
  workers_.accept_from(std::move(listeners), [this, done = std::move(done)] { loop_.post(done); });
}

void Process::offer_takeover(SocketPtr inherited) {
  offer_.emplace(loop_, config().admin, std::move(inherited),
                 TakeoverOffer::Assets{sockets_, pools_, *view_source_, workers_}, [this] { leave_to_successor(); });
}

void Process::leave_to_successor() {
  for (const auto& entry : *sockets_) entry.second->own_file("");
  admin_.listen_on(nullptr);
  workers_.close_connections();
  pools_.fall_silent();
  if (state_folder_) std::exchange(state_folder_, nullptr)->leave_to_successor();
  begin_stopping();
  finish();
}

void Process::apply(const ReloadPlan& plan, const Reloader::Done& done) {
  discoverer_.prepare(plan.config, [this, plan, done](const std::string& error) {
    const conf::Address admin_before = config().admin;
    const bool is_refused = !error.empty() || deadline_;
    discoverer_.take(is_refused ? discoverer_.file() : plan.config);
    if (is_refused) return done(error.empty() ? "ketamux is stopping" : error);
    sockets_ = std::make_shared<Sockets>(plan.sockets);
    if (config().admin != admin_before) offer_takeover(nullptr);
    admin_.set_guard(plan.guard);
    configure_log(config().log);
    if (store_) store_->set_access(config().fleet->access);
    reconfigure("reloaded", [this, done] { deadline_ ? done("") : listen([done] { done(""); }); });
  });
}

void Process::reconfigure(std::string occasion, std::function<void()> done) {
  reserve_.fit(config());
  view_source_->reconfigure(discoverer_.expanded(), std::move(occasion), std::move(done));
}

// A balancer needs a while to learn from /readyz that it is to send no more clients. A second signal cuts that short.
void Process::on_signal(int signal) {
  if (signal == SIGHUP) return reloader_.reload_for("a HUP signal", [](const std::string& /*error*/) {});
  if (deadline_) return loop_.stop();
  const auto stop_now = [this] {
    offer_.reset();
    stop("asked to stop");
  };
  const auto delay = config().shutdown_delay;
  ServiceManager::report_stopping();
  if (std::exchange(is_leaving_, true) || signal != SIGTERM || delay.count() == 0) return stop_now();
  log::info("asked to stop; serving for another {}", conf::format_duration(delay));
  shutdown_delay_ = loop_.make_timer(stop_now);
  shutdown_delay_->start(delay);
}

void Process::begin_stopping() {
  is_leaving_ = true;
  shutdown_delay_.reset();
  reloader_.stop();
  deadline_ = loop_.make_timer([this] { is_finishing_ ? loop_.stop() : finish(); });
  deadline_->start(kTimeToFinish);
  sockets_.reset();
}

void Process::stop(std::string_view why) {
  log::info("{}; finishing the requests in flight", why);
  begin_stopping();
  pools_.context().is_paused = true;
  workers_.finish_up([this] {
    loop_.post([this] {
      if (++finished_workers_ == stats_.threads && !is_finishing_) finish();
    });
  });
}

void Process::finish() {
  is_finishing_ = true;
  deadline_->start(kTimeToFinish);
  workers_.halt();
  view_source_->leave([this] {
    if (state_folder_) state_folder_->close();
    loop_.stop();
  });
}

}  // namespace ketamux::process
