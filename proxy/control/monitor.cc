#include "proxy/control/monitor.h"

#include <algorithm>

#include "proxy/log/log.h"
#include "proxy/protocol/own_commands.h"

namespace ketamux::control {

Monitor::Monitor(net::ThreadContext& thread, net::Resolver& resolver, const conf::Config& config,
                 const conf::Backend& backend, std::function<void()> on_change)
    : loop_(thread.loop),
      resolver_(resolver),
      pool_(config.pool),
      backend_(backend),
      on_change_(std::move(on_change)),
      shared_(std::make_shared<routing::SharedBackend>(config.threads)),
      errands_(thread),
      health_(pool_.health),
      timer_(loop_.make_timer([this] { probe(); })) {}

std::optional<net::Endpoint> Monitor::endpoint() const {
  return endpoints_.empty() ? std::nullopt : std::optional(endpoints_.front());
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
  on_change_();
  send_probe();
}

void Monitor::send_probe() {
  errands_.aim_at(endpoint(), pool_.timeout);
  errands_.send(protocol::version_command(), [this](const protocol::Reply* reply) {
    if (reply == nullptr) return end_probe(errands_.last_fault());
    if (reply->code == protocol::Code::error) return end_probe(Fault{Failure::bad_reply, log::printable(reply->line)});
    end_probe(std::nullopt);
  });
}

void Monitor::end_probe(const std::optional<Fault>& fault) {
  timer_->start(probe_started_ + pool_.health.interval - loop_.now());
  if (!fault) {
    health_.probe_answered();
  } else if (fault->failure != Failure::out_of_descriptors) {
    last_error_ = fault->text();
    health_.probe_failed();
    // A name may have several addresses, such as localhost, with a server on only one.
    if (fault->failure == Failure::connect_failed)
      std::rotate(endpoints_.begin(), endpoints_.begin() + 1, endpoints_.end());
  }
  on_change_();
}

void Monitor::traffic_failed(const Fault& fault) {
  if (!meaning_of(fault.failure).blames_backend) return;
  last_error_ = fault.text();
  health_.traffic_failed(shared_->counters.total(stats::Backend::replies));
  on_change_();
}

}  // namespace ketamux::control
