#include "proxy/control/monitor.h"

#include "proxy/protocol/own_commands.h"

namespace ketamux::control {

Monitor::Monitor(MonitorContext& context, const conf::Config& config, const conf::Pool& pool,
                 const conf::Backend& backend, std::vector<net::Endpoint> endpoints)
    : context_(context),
      backend_(backend),
      timeout_(pool.timeout),
      interval_(pool.health.interval),
      shared_(std::make_shared<routing::SharedBackend>(config.threads, context.budget, context.thread.loop)),
      locator_(context.thread.loop, context.resolver, backend.address, std::move(endpoints), [this] { located(); }),
      line_(context.thread),
      catch_up_(context.thread.loop, line_, shared_->journal, [this](auto failure) { end_step(failure); }),
      health_(pool.health),
      timer_(context.thread.loop.make_timer([this] { probe(); })) {
  shared_->listener = this;
  locator_.set_interval(config.dns.refresh);
}

Monitor::~Monitor() {
  shared_->listener = nullptr;
  shared_->answers_probes = true;  // with nobody left to ask, doubts end by time alone
}

void Monitor::start() {
  started_ = true;
  locator_.look_up();
  if (!probing_) timer_->start(locator_.was_looked_up() ? net::Duration() : timeout_);
}

void Monitor::reconfigure(const conf::Config& config, const conf::Pool& pool, const conf::Backend& backend) {
  backend_ = backend;
  timeout_ = pool.timeout;
  health_.reconfigure(pool.health);
  locator_.set_interval(config.dns.refresh);
  const bool is_new_pace = std::exchange(interval_, pool.health.interval) != pool.health.interval;
  if (is_new_pace && !probing_) timer_->start({});
}

void Monitor::distrust() {
  shared_->journal.distrust_all();
  catch_up_.fall_behind();
  shown.state = State::recovering;
}

void Monitor::set_drained(bool drained) {
  drained_ = drained;
  changed();
}

State Monitor::state() const {
  if (drained_) return State::drained;
  if (!health_.is_up()) return State::down;
  return catch_up_.is_caught_up() ? State::up : State::recovering;
}

// A drained server is kept caught up, so that its journal does not overflow however long it stays out.
void Monitor::work() {
  if (health_.is_up() && may_work_) catch_up_.step();
}

void Monitor::probe() {
  timer_->stop();
  probing_ = true;
  probe_started_ = context_.thread.loop.now();
  if (!locator_.endpoint()) return end_probe(Fault{Failure::unresolved, locator_.error()});
  line_.aim_at(locator_.endpoint(), timeout_);
  line_.send(protocol::kVersionCommand, [this](const auto& outcome) {
    end_probe(outcome.reply == nullptr ? std::optional(line_.fault_behind(outcome.failure)) : std::nullopt);
  });
}

void Monitor::located() {
  if (!probing_ && !shared_->answers_probes && !health_.is_failing_probes()) timer_->start({});
  changed();
}

void Monitor::end_probe(const std::optional<Fault>& fault) {
  timer_->start(probe_started_ + interval_ - context_.thread.loop.now());
  shared_->answers_probes = may_work_ = may_have_restarted_ = !fault;
  if (!fault) {
    health_.probe_answered();
    locator_.settle();
  } else if (fault->failure != Failure::out_of_descriptors) {
    last_error_ = fault->text();
    health_.probe_failed(shared_->total(&BackendCounters::counters, stats::Backend::replies));
    locator_.failed();
  }
  probing_ = false;
  changed();
}

void Monitor::end_step(std::optional<Failure> failure) {
  if (failure) {
    may_work_ = false;
    last_error_ = "cannot catch up: " + line_.fault_behind(*failure).text();
  }
  changed();
}

void Monitor::on_fault(const Fault& fault) {
  if (!meaning_of(fault.failure).blames_backend) return;
  last_error_ = fault.text();
  health_.traffic_failed(shared_->total(&BackendCounters::counters, stats::Backend::replies));
  changed();
}

void Monitor::on_dial() {
  may_have_restarted_ = true;
  changed();
}

void Monitor::changed() {
  if (!health_.is_up()) catch_up_.fall_behind();
  context_.on_change(*this);
}

}  // namespace ketamux::control
