#include "proxy/control/health/monitor.h"

#include <algorithm>

#include "proxy/base/log.h"
#include "proxy/protocol/own_commands.h"
#include "ring/xxh3.h"

namespace ketamux::control {
namespace {

constexpr Occasion kJoining{0, Occasion::kReloadSeconds};
constexpr int kProbesPerPoll = 5;
constexpr std::chrono::seconds kLeastPollInterval(1);

}  // namespace

Monitor::Monitor(MonitorContext& context, pool::ServerId id, const conf::Config& config, const conf::Pool& pool,
                 const conf::Backend& backend, std::vector<net::Endpoint> endpoints)
    : context_(context),
      id_(id),
      server_(std::make_shared<pool::Server>(config.threads, context.journal_budget, context.thread.loop,
                                             static_cast<Watcher&>(*this), alive_)),
      name_(context.thread.loop, context.resolver, backend.address, std::move(endpoints), [this] { on_lookup(); }),
      connection_(context.thread, [this] { is_greeted_ = false; }),
      examiner_(connection_, server_->renumberings,
                [this] { return endpoint_ && context_.doubted_by_fleet.contains(endpoint_->text()); }),
      catch_up_(connection_, examiner_, server_->journal),
      health_(pool.health),
      peer_detector_(connection_, context.seed),
      next_probe_(context.thread.loop),
      has_work_(context.thread.loop) {
  if (!name_.is_name()) endpoint_ = name_.endpoints().front();
  reconfigure(config, pool, backend);
  context_.monitors[id_] = this;
}

Monitor::~Monitor() {
  context_.monitors.erase(id_);
  server_->answers_probes = true;  // with nobody left to ask, doubts end by time alone
}

void Monitor::start(Trust trust) {
  trust_at_start_ = trust;
  if (trust != Trust::whole) distrust();
  next_probe_.set(name_.endpoints().empty() && !endpoint_ ? timeout_ : net::Duration());
  name_.look_up();
  tasks_.start(keep_probing());
  tasks_.start(keep_catching_up());
  changed();
}

void Monitor::resume(const pool::ServerView& view) {
  examiner_.resume(view.last_serial, role_.floors);
  catch_up_.forget_floor();
  is_greeted_ = false;  // so that the next probe reads the counter
  next_probe_.raise();
  if (context_.is_in_fleet) return;
  is_drained_by_file_ = backend_.is_drained;
  is_drained_ = view.state == State::drained && !is_drained_by_file_;
  if (!view.is_up) health_.begin_down();
  changed();
}

void Monitor::inherit(const freshness::Journal::Contents& journal) {
  for (const std::string& key : journal.stale) server_->journal.record(key);
  if (journal.doubts_all || !journal.in_doubt.empty() || !journal.harmless.empty()) {
    answering_since_.reset();
    if (!inherited_doubt_) inherited_doubt_.emplace(server_->journal);
    for (const std::string& key : journal.in_doubt) inherited_doubt_->add(key);
    for (const std::string& key : journal.harmless) {
      inherited_doubt_->add(key, true);
      if (role_.has_followers) server_->journal.record_unsettled(key);
    }
    if (journal.doubts_all) inherited_doubt_->add_all_keys();
  }
  if (journal.flush) server_->journal.record_flush(*journal.flush);
  if (journal.needs_floor) server_->journal.distrust_all();
  leave_floor_to_leader();
}

void Monitor::distrust() {
  server_->journal.distrust_all();
  catch_up_.fall_behind();
  changed();
}

void Monitor::reconfigure(const conf::Config& config, const conf::Pool& pool, const conf::Backend& backend) {
  backend_ = backend;
  credentials_ = backend::Credentials::of(pool.access, backend.address, backend.host_name);
  timeout_ = pool.timeout;
  health_.reconfigure(pool.health);
  name_.set_interval(config.dns.refresh);
  if (std::exchange(interval_, pool.health.interval) != pool.health.interval) next_probe_.raise();
}

void Monitor::set_drained(bool drained) {
  is_drained_ = drained;
  changed();
}

void Monitor::follow_entry(const conf::Backend& backend) {
  backend_.host_name = backend.host_name;
  if (std::exchange(is_drained_by_file_, backend.is_drained) != backend.is_drained) changed();
}

State Monitor::state() const {
  if (is_drained_ || is_drained_by_file_) return State::drained;
  if (!health_.is_up()) return State::down;
  return catch_up_.is_caught_up() ? State::up : State::recovering;
}

Monitor::Opinion Monitor::opinion() const {
  if (!health_.is_up()) return Opinion::down;
  if (!health_.has_ever_answered()) return Opinion::none;
  return catch_up_.is_caught_up() && !server_->journal.summary().has_doubts ? Opinion::fit : Opinion::recovering;
}

bool Monitor::is_decided() const {
  return health_.is_failing_probes() ||
         (endpoint_ && name_.has_an_answer() && is_fit() && catch_up_.has_read_its_floor());
}

bool Monitor::has_moved() const { return endpoint_ && name_.rules_out(*endpoint_); }

base::Task<std::optional<freshness::Floor>> Monitor::read_floor(std::optional<Occasion> occasion) {
  const auto sharing = sharing_for(occasion);
  return sharing ? examiner_.read_shared_floor(*sharing) : examiner_.read_floor();
}

std::optional<Examiner::Sharing> Monitor::sharing_for(std::optional<Occasion> occasion) {
  if (!occasion || context_.is_in_fleet) return std::nullopt;
  uint64_t least_cas = 0;
  for (const freshness::Floor& floor : role_.floors) least_cas = std::max(least_cas, floor.cas);
  return Examiner::Sharing{*occasion, occasion->hash ^ ring::xxh3(endpoint_->text()), least_cas, &context_.used_notes};
}

ServerReport Monitor::report() const {
  return {.address = backend_.address,
          .host_name = backend_.host_name,
          .state = state(),
          .is_fit = is_fit(),
          .has_moved = has_moved(),
          .has_other_proxies = has_seen_other_proxies() && !context_.is_in_fleet,
          .endpoint = endpoint_,
          .floor_over_all = catch_up_.floor(),
          .abilities = abilities(),
          .process = examiner_.floor_news().process,
          // From the address, so that all proxies agree. Tokens stay below 2^53, for clients that hold them as doubles.
          .cas_offset = ring::xxh3(backend_.address.text()) >> 12,
          .floor_news = reported_.floor_news};
}

ServerReport Monitor::take_report() {
  has_news_ = false;
  reported_.floor_news = examiner_.floor_news();
  return reported_ = report();
}

void Monitor::on_publishing(uint64_t view_number, const pool::ServerView& view, Role role,
                            std::shared_ptr<pool::PoolState> pool) {
  was_in_a_view_ = true;
  role_ = std::move(role);
  is_routed_to_ = view.is_up && view.endpoint;
  if (view.endpoint) pin(*view.endpoint);
  leave_floor_to_leader();
  catch_up_.on_publishing(reported_.floor_over_all, view_number, std::move(pool));
  has_work_.raise();
}

// In a fleet, what a server in service has missed was confirmed to nobody, so no floor is needed for it. One that is
// out gets its floor as it returns.
void Monitor::leave_floor_to_leader() {
  if (!context_.is_in_fleet || !was_in_a_view_) return;
  catch_up_.forget_floor();
  server_->journal.put_off_floor(role_.is_in_service);
}

void Monitor::succeed(const std::vector<net::Endpoint>& removed) {
  if (!context_.is_in_fleet && !has_been_routed_to_ && endpoint_ && std::ranges::count(removed, *endpoint_) != 0) {
    is_successor_ = true;
    server_->journal.distrust_all();
  }
  has_been_routed_to_ = has_been_routed_to_ || is_routed_to_;
}

void Monitor::changed() {
  if (!health_.is_up()) catch_up_.fall_behind();
  const auto is_outdated = [this](freshness::Floor floor) { return examiner_.floor_news().applied_to(floor) != floor; };
  const bool has_changed = report() != reported_ || std::ranges::any_of(role_.floors, is_outdated);
  has_news_ = has_news_ || has_changed;
  server_->is_unreachable = context_.is_in_fleet && !health_.is_up() && health_.is_failing_probes();
  if (std::exchange(last_opinion_, opinion()) != opinion() || has_changed) context_.news.raise();
}

base::Task<> Monitor::keep_probing() {
  for (;;) {
    co_await next_probe_.wait();
    const net::Time started = now();
    const std::optional<Fault> fault = co_await probe();
    server_->answers_probes = may_call_ = !fault;
    server_->is_silent = fault && fault->failure == Failure::timeout;
    if (!fault) {
      health_.probe_answered();
      answering_since_ = answering_since_.value_or(now());
      if (now() - *answering_since_ >= kInheritedDoubt) inherited_doubt_.reset();
      has_work_.raise();
    } else if (fault->failure != Failure::out_of_descriptors) {
      note_error(fault->text());
      log::debug("a probe of {} failed: {}", backend_.address.text(), last_error_);
      health_.probe_failed(*fault, server_->total(&BackendCounters::counters, stats::Backend::replies));
      name_.look_up();
      answering_since_.reset();
      context_.news.raise();  // it is decided now
    }
    server_->journal.unmark_if_empty();
    next_probe_.set(started + interval_ - now());
    changed();
  }
}

// A name may have several addresses, such as localhost, with a server on only one.
base::Task<std::optional<Fault>> Monitor::probe() {
  std::optional<Fault> fault = Fault{Failure::unresolved, name_.error(), now(), now()};
  for (size_t left = endpoint_ ? 1 : name_.endpoints().size(); left > 0; --left, ++endpoints_tried_) {
    const net::Endpoint endpoint =
        endpoint_ ? *endpoint_ : name_.endpoints()[endpoints_tried_ % name_.endpoints().size()];
    connection_.aim_at(endpoint, timeout_, credentials_);
    const backend::Call call = connection_.call(protocol::kVersionCommand);
    co_await call.wait();
    if (call->is_accepted()) {
      endpoint_ = endpoint;
      const std::string version(call->reply.line.substr(call->reply.line.find(' ') + 1));
      co_await examine(version);
      co_return std::nullopt;
    }
    fault = connection_.fault_behind(call->cause());
    if (fault->failure != Failure::connect_failed) left = 1;  // only a refusal is quick
  }
  co_return fault;
}

base::Task<> Monitor::examine(std::string version) {
  const bool is_new_connection = !std::exchange(is_greeted_, true);
  if (is_new_connection) {
    const bool has_restarted = co_await examiner_.greet(version);
    if (has_restarted) ++restarts_;
  }
  // A reading voids the floors of a server that has restarted, fills in unknown ones, and keeps up with renumberings.
  const auto needs_reading = [&](freshness::Floor floor) {
    return is_new_connection || floor.may_renumber || floor.cas == freshness::Floor::kUnknown;
  };
  if (is_greeted_ && std::ranges::any_of(role_.floors, needs_reading)) co_await examiner_.read_floor();
  if (is_greeted_ && role_.detects_peers && abilities() && !abilities()->is_proxy) co_await peer_detector_.look();
  if (is_greeted_ && (is_new_connection || now() >= next_poll_)) tasks_.start(poll_figures());
}

// Beside the probes, so that it delays no verdict.
base::Task<> Monitor::poll_figures() {
  next_poll_ = now() + std::max<net::Duration>(kProbesPerPoll * interval_, kLeastPollInterval);
  const std::optional<stats::ServerFigures> figures = co_await examiner_.read_figures();
  if (figures) server_->own_figures.set(*figures);
}

void Monitor::note_error(std::string text) {
  last_error_ = std::move(text);
  last_error_time_ = std::time(nullptr);
}

// A drained server is kept caught up too, so that its journal does not overflow however long it stays out.
base::Task<> Monitor::keep_catching_up() {
  for (;;) {
    co_await has_work_.wait();
    while (!context_.view_is_adopted.is_raised()) co_await context_.view_is_adopted.wait();
    has_work_.lower();
    leave_floor_to_leader();
    if (!health_.is_up() || !may_call_) continue;
    if ((!is_fit() || is_successor_) && context_.removed_servers.may_still_write_to(*endpoint_)) continue;
    is_successor_ = false;
    std::optional<Occasion> occasion;
    if (trust_at_start_ == Trust::joining && !has_been_routed_to_) occasion = kJoining;
    const auto sharing = sharing_for(occasion);
    // A lone proxy's view may put a server into service as soon as it is caught up. A fleet's waits for this member.
    const bool is_for_worker = is_routed_to_ || (catch_up_.is_caught_up() && !context_.is_in_fleet);
    if (is_for_worker && context_.is_paused) continue;
    const CatchUp::Step step = co_await catch_up_.step(sharing, is_for_worker ? std::optional(id_) : std::nullopt);
    if (step.failure) {
      may_call_ = false;
      note_error("cannot catch up: " + connection_.fault_behind(*step.failure).text());
    }
    if (step.has_more) has_work_.raise();
    changed();
  }
}

void Monitor::on_fault(const Fault& fault) {
  if (!meaning_of(fault.failure).blames_backend) return;
  note_error(fault.text());
  log::debug("requests to {} failed: {}", backend_.address.text(), last_error_);
  health_.traffic_failed(fault, server_->total(&BackendCounters::counters, stats::Backend::replies));
  changed();
}

// A worker has reached a server that may have restarted, and whose floors would then be too high.
void Monitor::on_connected() {
  if (!is_greeted_ && health_.is_up() && abilities()) next_probe_.raise();
}

void Monitor::on_lookup() {
  if (name_.has_several_addresses() && !std::exchange(has_warned_of_addresses_, true) && backend_.origin.empty()) {
    log::warn("{} has {} addresses, and only one gets its keys. To use all, write {{discover: dns, address: \"{}\"}}",
              backend_.address.host, name_.endpoints().size(), backend_.address.text());
  }
  if (!endpoint_ && !health_.is_failing_probes()) next_probe_.raise();
  if (!std::exchange(has_looked_up_, true)) context_.news.raise();  // it may be decided now
  changed();
}

}  // namespace ketamux::control
