#include "proxy/control/monitor.h"

#include <algorithm>

#include "proxy/protocol/own_commands.h"

namespace ketamux::control {

Monitor::Monitor(net::ThreadContext& thread, net::Resolver& resolver, const conf::Config& config,
                 const conf::Backend& backend, std::shared_ptr<freshness::JournalBudget> budget,
                 std::function<void()> on_change)
    : loop_(thread.loop),
      resolver_(resolver),
      pool_(config.pool),
      backend_(backend),
      on_change_(std::move(on_change)),
      shared_(std::make_shared<routing::SharedBackend>(config.threads, std::move(budget), reports())),
      line_(thread),
      catch_up_(loop_, line_, shared_->journal, [this](std::optional<Failure> failure) { end_step(failure); }),
      health_(pool_.health),
      timer_(loop_.make_timer([this] { probe(); })) {}

routing::SharedBackend::Reports Monitor::reports() {
  return {.fault = [this](const Fault& fault) { loop_.post([this, fault] { traffic_failed(fault); }); },
          .journal_has_work = [this] { loop_.post([this] { changed(); }); },
          .dialed =
              [this] {
                loop_.post([this] {
                  may_have_restarted_ = true;
                  changed();
                });
              }};
}

State Monitor::state() const {
  if (!health_.is_up()) return State::down;
  return catch_up_.is_caught_up() ? State::up : State::recovering;
}

std::optional<net::Endpoint> Monitor::endpoint() const {
  return endpoints_.empty() ? std::nullopt : std::optional(endpoints_.front());
}

void Monitor::work() {
  if (health_.is_up() && may_work_) catch_up_.step();
}

void Monitor::probe() {
  probe_started_ = loop_.now();
  if (!endpoints_.empty()) return send_probe();
  resolver_.resolve(backend_.address.host, backend_.address.port,
                    [this](net::Resolution resolution) { resolved(std::move(resolution)); });
}

void Monitor::resolved(net::Resolution resolution) {
  was_looked_up_ = true;
  endpoints_ = std::move(resolution.endpoints);
  if (endpoints_.empty()) return end_probe(Fault{Failure::unresolved, resolution.error});
  changed();
  send_probe();
}

void Monitor::send_probe() {
  line_.aim_at(endpoint(), pool_.timeout);
  line_.send(protocol::kVersionCommand, [this](const auto& outcome) {
    end_probe(outcome.reply == nullptr ? std::optional(line_.fault_behind(outcome.failure)) : std::nullopt);
  });
}

void Monitor::end_probe(const std::optional<Fault>& fault) {
  timer_->start(probe_started_ + pool_.health.interval - loop_.now());
  shared_->answers_probes = may_work_ = may_have_restarted_ = !fault;
  if (!fault) {
    health_.probe_answered();
  } else if (fault->failure != Failure::out_of_descriptors) {
    last_error_ = fault->text();
    health_.probe_failed(shared_->counters.total(stats::Backend::replies));
    // A name may have several addresses, such as localhost, with a server on only one.
    if (fault->failure == Failure::connect_failed) {
      std::rotate(endpoints_.begin(), endpoints_.begin() + 1, endpoints_.end());
    }
  }
  changed();
}

void Monitor::end_step(std::optional<Failure> failure) {
  if (failure) {
    may_work_ = false;
    last_error_ = "cannot catch up: " + line_.fault_behind(*failure).text();
  }
  changed();
}

void Monitor::traffic_failed(const Fault& fault) {
  if (!meaning_of(fault.failure).blames_backend) return;
  last_error_ = fault.text();
  health_.traffic_failed(shared_->counters.total(stats::Backend::replies));
  changed();
}

void Monitor::changed() {
  if (!health_.is_up()) catch_up_.fall_behind();
  on_change_();
}

}  // namespace ketamux::control
