#include "proxy/control/health/monitor.h"

#include <algorithm>

#include "ring/xxh3.h"

namespace ketamux::control {
namespace {

constexpr int kProbesPerPoll = 5;
constexpr std::chrono::seconds kLeastPollInterval(1);

}  // namespace

Monitor::Monitor(MonitorContext& context, pool::ServerId id, const conf::Config& config, const conf::Pool& pool,
                 const conf::Backend& backend, std::vector<net::Endpoint> endpoints)
    : context_(context),
      id_(id),
      server_(std::make_shared<pool::Server>(config.threads, context.journal_budget, context.thread.loop,
                                             static_cast<Watcher&>(*this), alive_)),
      connection_(
          context.thread, [this] { examiner_.forget_greeting(); }, server_.get()),
      prober_(context, connection_, *server_, *this, pool, backend, std::move(endpoints)),
      examiner_(context, connection_, *server_, role_, prober_.endpoint()),
      peer_detector_(connection_, context.seed),
      catch_up_({context, connection_, prober_, examiner_, server_->journal, role_, id}, [this] { changed(); }) {
  reconfigure(config, pool, backend);
  context_.monitors[id_] = this;
}

Monitor::~Monitor() {
  context_.monitors.erase(id_);
  server_->answers_probes = true;  // with nobody left to ask, doubts end by time alone
}

void Monitor::start(Trust trust) {
  is_trusted_from_start_ = trust == Trust::whole;
  if (trust != Trust::whole) distrust();
  prober_.start();
  catch_up_.start(trust == Trust::joining);
  changed();
}

void Monitor::resume(const pool::ServerView& view) {
  examiner_.resume(view.last_serial);
  catch_up_.forget_floor();
  prober_.probe_now();
  if (context_.is_in_fleet) return;
  is_drained_by_file_ = backend_.is_drained;
  is_drained_by_operator_ = view.state == State::drained && !is_drained_by_file_;
  if (!view.is_up) prober_.begin_down();
  changed();
}

void Monitor::distrust() {
  server_->journal.distrust_all();
  catch_up_.fall_behind();
  changed();
}

void Monitor::reconfigure(const conf::Config& config, const conf::Pool& pool, const conf::Backend& backend) {
  backend_ = backend;
  prober_.reconfigure(config, pool, backend);
}

void Monitor::set_drained(bool drained) {
  is_drained_by_operator_ = drained;
  changed();
}

void Monitor::follow_entry(const conf::Backend& backend) {
  backend_.host_name = backend.host_name;
  if (std::exchange(is_drained_by_file_, backend.is_drained) != backend.is_drained) changed();
}

State Monitor::state() const {
  if (is_drained_by_operator_ || is_drained_by_file_) return State::drained;
  if (!health().is_up()) return State::down;
  return catch_up_.is_caught_up() ? State::up : State::recovering;
}

Monitor::Opinion Monitor::opinion() const {
  if (!health().is_up()) return Opinion::down;
  if (!health().has_ever_answered()) return Opinion::none;
  return catch_up_.is_caught_up() && !server_->journal.summary().has_doubts ? Opinion::fit : Opinion::recovering;
}

bool Monitor::is_decided() const {
  return health().is_failing_probes() ||
         (endpoint() && prober_.name().has_an_answer() && is_fit() && catch_up_.has_read_its_floor());
}

ServerReport Monitor::report() const {
  return {.address = backend_.address,
          .host_name = backend_.host_name,
          .state = state(),
          .is_fit = is_fit(),
          .has_moved = has_moved(),
          .has_other_proxies = has_seen_other_proxies() && !context_.is_in_fleet,
          .endpoint = endpoint(),
          .floor_over_all = catch_up_.floor(),
          .abilities = abilities(),
          .process = examiner_.process(),
          .is_process_recent = examiner_.floor_news().process == examiner_.process(),
          // From the endpoint, so that all proxies agree. Tokens stay below 2^53, which a double can hold.
          .cas_offset = ring::xxh3(endpoint() ? endpoint()->text() : "") >> 12,
          .floor_news = reported_.floor_news};
}

ServerReport Monitor::take_report() {
  has_news_ = false;
  reported_.floor_news = examiner_.floor_news();
  return reported_ = report();
}

void Monitor::on_publishing(uint64_t view_number, const pool::ServerView& view, Role role,
                            std::shared_ptr<pool::PoolState> pool) {
  role_ = std::move(role);
  if (view.endpoint) pin(*view.endpoint);
  catch_up_.on_publishing(reported_.floor_over_all, view_number, std::move(pool));
}

void Monitor::changed() {
  if (!health().is_up()) catch_up_.fall_behind();
  const auto is_outdated = [this](freshness::Floor floor) { return examiner_.floor_news().applied_to(floor) != floor; };
  const bool has_changed = report() != reported_ || std::ranges::any_of(role_.floors, is_outdated);
  has_news_ = has_news_ || has_changed;
  server_->is_unreachable = context_.is_in_fleet && !health().is_up() && health().is_failing_probes();
  if (std::exchange(last_opinion_, opinion()) != opinion() || has_changed) context_.news.raise();
}

base::Task<> Monitor::examine(std::string version) {
  const bool is_new_connection = !examiner_.is_greeted();
  co_await examiner_.examine(version);
  if (examiner_.is_greeted() && role_.detects_peers && abilities() && !abilities()->is_proxy)
    co_await peer_detector_.look();
  if (examiner_.is_greeted() && (is_new_connection || now() >= next_poll_)) tasks_.start(poll_figures());
}

// Beside the probes, so that it delays no verdict.
base::Task<> Monitor::poll_figures() {
  next_poll_ = now() + std::max<net::Duration>(kProbesPerPoll * prober_.interval(), kLeastPollInterval);
  const std::optional<stats::ServerFigures> figures = co_await examiner_.read_figures();
  if (figures) server_->own_figures.set(*figures);
}

void Monitor::on_probed(bool is_answered) {
  catch_up_.on_probed(is_answered);
  changed();
}

void Monitor::on_fault(const Fault& fault) {
  if (!meaning_of(fault.failure).blames_backend) return;
  prober_.note_failed_traffic(fault);
  changed();
}

// A worker has reached a server that may have restarted.
void Monitor::on_connected() {
  if (!examiner_.is_greeted() && health().is_up() && abilities()) prober_.probe_now();
}

}  // namespace ketamux::control
