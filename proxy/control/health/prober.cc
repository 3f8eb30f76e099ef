#include "proxy/control/health/prober.h"

#include "proxy/base/log.h"

namespace ketamux::control {

Prober::Prober(MonitorContext& context, ControlConnection& connection, pool::Server& server, Listener& listener,
               const conf::Pool& pool, const conf::Backend& backend, std::vector<net::Endpoint> endpoints)
    : context_(context),
      connection_(connection),
      server_(server),
      listener_(listener),
      address_(backend.address),
      name_(context.thread.loop, context.resolver, address_, std::move(endpoints), [this] { on_lookup(); }),
      warns_of_addresses_(backend.origin.empty()),
      health_(pool.health),
      next_probe_(context.thread.loop) {
  if (!name_.is_name()) endpoint_ = name_.endpoints().front();
}

void Prober::start() {
  next_probe_.set(name_.endpoints().empty() && !endpoint_ ? timeout_ : net::Duration());
  name_.look_up();
  tasks_.start(keep_probing());
}

void Prober::reconfigure(const conf::Config& config, const conf::Pool& pool, const conf::Backend& backend) {
  credentials_ = backend::Credentials::of(pool.access, backend.address, backend.host_name);
  timeout_ = pool.timeout;
  health_.reconfigure(pool.health);
  name_.set_interval(config.dns.refresh);
  if (std::exchange(interval_, pool.health.interval) != pool.health.interval) probe_now();
}

base::Task<> Prober::keep_probing() {
  for (;;) {
    co_await next_probe_.wait();
    const net::Time started = now();
    const std::optional<Fault> fault = co_await probe();
    server_.answers_probes = may_call_ = !fault;
    server_.is_silent = fault && fault->failure == Failure::timeout;
    if (!fault) {
      health_.probe_answered();
    } else if (fault->failure != Failure::out_of_descriptors) {
      note_error(fault->text());
      log::debug("a probe of {} failed: {}", address_.text(), last_error_);
      health_.probe_failed(*fault, replies());
      name_.look_up();
      context_.news.raise();  // it is decided now
    }
    next_probe_.set(started + interval_ - now());
    listener_.on_probed(!fault);
  }
}

// A name may have several addresses, such as localhost, with a server on only one.
base::Task<std::optional<Fault>> Prober::probe() {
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
      co_await listener_.examine(version);
      co_return std::nullopt;
    }
    fault = connection_.fault_behind(call->cause());
    if (fault->failure != Failure::connect_failed) left = 1;  // only a refusal is quick
  }
  co_return fault;
}

void Prober::note_failed_traffic(const Fault& fault) {
  may_call_ = may_call_ && fault.failure != Failure::connect_failed;
  note_error(fault.text());
  log::debug("requests to {} failed: {}", address_.text(), last_error_);
  health_.traffic_failed(fault, replies());
}

void Prober::note_failed_call(std::string error) {
  may_call_ = false;
  note_error(std::move(error));
}

void Prober::note_error(std::string text) {
  last_error_ = std::move(text);
  last_error_time_ = std::time(nullptr);
}

void Prober::on_lookup() {
  if (name_.has_several_addresses() && std::exchange(warns_of_addresses_, false)) {
    log::warn("{} has {} addresses, and only one gets its keys. To use all, write {{discover: dns, address: \"{}\"}}",
              address_.host, name_.endpoints().size(), address_.text());
  }
  if (!endpoint_ && !health_.is_failing_probes()) probe_now();
  if (!std::exchange(has_looked_up_, true)) context_.news.raise();  // it may be decided now
  listener_.on_lookup();
}

}  // namespace ketamux::control
